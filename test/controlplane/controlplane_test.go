//go:build integration

package controlplane_test

import (
	"context"
	"os"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/outrigger-autoscaler/outrigger/pkg/catalog"
	"github.com/outrigger-autoscaler/outrigger/test/controlplane"
	"github.com/outrigger-autoscaler/outrigger/test/controlplane/kubelet"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return holds(), nil }) != nil {
		t.Fatalf("timed out until %s", what)
	}
}

// The other suites rest on what this shows: RBAC refuses, and a lost pod is noticed.
func TestControlPlaneAndKubelets(t *testing.T) {
	ctx, get := t.Context(), metav1.GetOptions{}
	plane := must(controlplane.Start(ctx, controlplane.Options{}))
	defer plane.Stop()
	player := kubelet.Play(plane.Client)
	defer player.Stop()

	kubeconfig := must(plane.ServiceAccountKubeconfig(ctx, "default", "default"))
	powerless := kubernetes.NewForConfigOrDie(must(clientcmd.BuildConfigFromFlags("", kubeconfig)))
	if _, err := powerless.CoreV1().Nodes().List(ctx, metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("a service account with no role listed nodes: %v", err)
	}

	large, _ := catalog.BuiltinType("m5.large")
	player.Register(kubelet.Machine{ID: "i-1", Zone: "us-east-1a", Type: large, Boot: time.Second})
	spec := corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: "none"}}}
	pods, jobs := plane.Client.CoreV1().Pods("default"), plane.Client.BatchV1().Jobs("default")
	must(pods.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "server"}, Spec: spec}, metav1.CreateOptions{}))
	must(jobs.Create(ctx, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "job"}, Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{kubelet.RunsFor: "1s"}}, Spec: spec}}}, metav1.CreateOptions{}))
	eventually(t, "the pod is ready", func() bool { return kubelet.PodIsReady(must(pods.Get(ctx, "server", get))) })
	eventually(t, "the job succeeds", func() bool { return must(jobs.Get(ctx, "job", get)).Status.Succeeded == 1 })

	plane.KillAPIServer()
	player.Remove("i-1")
	if err := plane.StartAPIServer(ctx); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the node is gone and its pod is lost", func() bool {
		_, err := plane.Client.CoreV1().Nodes().Get(ctx, "i-1", get)
		return apierrors.IsNotFound(err) && len(player.Lost()) > 0
	})
	if lost := player.Lost(); len(lost) != 1 || lost[0] != "default/server on i-1" {
		t.Errorf("lost %q", lost)
	}

	plane.Stop()
	if _, err := os.Stat(plane.Dir); err == nil {
		t.Errorf("%s is left behind", plane.Dir)
	}
}
