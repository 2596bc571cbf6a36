//go:build integration

package integration

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/outrigger-autoscaler/outrigger/test/controlplane/kubelet"
	"github.com/outrigger-autoscaler/outrigger/test/stack"
)

// onePerNode makes the scheduler spread a workload without forbidding it to share a node.
func onePerNode(w stack.Workload) stack.Workload {
	w.Adjust = func(spec *corev1.PodSpec) {
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{
				TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": w.Name}},
			}}},
		}}
	}
	return w
}

// replay returns a function that goes through every change to a pod from now
// until it is called, with all pods as they were just after that change.
func (w *world) replay() func(visit func(changed *corev1.Pod, all map[string]*corev1.Pod)) {
	pods := plane.Client.CoreV1().Pods(metav1.NamespaceDefault)
	first, err := pods.List(w.Context(), metav1.ListOptions{})
	w.must(err)
	return func(visit func(*corev1.Pod, map[string]*corev1.Pod)) {
		all := map[string]*corev1.Pod{}
		for _, pod := range first.Items {
			all[pod.Name] = &pod
		}
		changes, err := pods.Watch(w.Context(), metav1.ListOptions{ResourceVersion: first.ResourceVersion, TimeoutSeconds: new(int64(1))})
		w.must(err)
		for change := range changes.ResultChan() {
			pod, ok := change.Object.(*corev1.Pod)
			if !ok {
				w.Fatalf("watching pods: %v", change.Object)
			}
			if all[pod.Name] = pod; change.Type == watch.Deleted {
				delete(all, pod.Name)
			}
			visit(pod, all)
		}
	}
}

func TestADrainKeepsToTheBudgetAndStopsDaemonsLast(t *testing.T) {
	w := newWorld(t, stack.Options{}, xlarge("general", 3))
	web := onePerNode(stack.Workload{Name: "web", Replicas: 3, CPU: quarterNode,
		Annotations: map[string]string{kubelet.ReadyAfter: "2s", kubelet.StopsAfter: "2s"}})
	w.must(w.DeployEverywhere(t.Context(), stack.Workload{Name: "logs", CPU: "50m"}))
	w.must(w.Budget(t.Context(), web, 1))
	w.deploy(web)
	w.run(web)
	replay := w.replay()

	w.start("a", slices.Concat(quickScaleDown, []string{"--max-drain-parallelism=3"})...)
	w.settle(1, web)
	w.boughtExactly("general", 1)
	w.awaitEvent("ScaleDown")

	evicted := map[string]bool{}
	replay(func(changed *corev1.Pod, all map[string]*corev1.Pod) {
		serving := 0
		for _, pod := range all {
			if pod.Labels["app"] != "web" {
				continue
			}
			if stack.Serving(pod) {
				serving++
			}
			if changed.Labels["app"] == "logs" && changed.DeletionTimestamp != nil && pod.Spec.NodeName == changed.Spec.NodeName {
				t.Errorf("%s was stopped while %s was still on its node", changed.Name, pod.Name)
			}
		}
		if serving < 2 {
			t.Errorf("only %d pods served after a change to %s", serving, changed.Name)
		}
		if changed.Labels["app"] == "web" && changed.DeletionTimestamp != nil {
			evicted[changed.Name] = true
		}
	})
	if len(evicted) != 2 {
		t.Errorf("evicted %v; want the two pods of the removed nodes, once each", evicted)
	}
}

func (w *world) patchNode(name, patch string) {
	_, err := plane.Client.CoreV1().Nodes().Patch(w.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	w.must(err)
}

func TestBlockedNodesStayUntilTheyAreFreed(t *testing.T) {
	w := newWorld(t, stack.Options{}, xlarge("general", 6))
	instances := w.Cloud.Instances("general")
	on := func(i int, name string, annotations map[string]string, volumes ...corev1.Volume) stack.Workload {
		return stack.Workload{Name: name, Replicas: 1, CPU: "100m", Annotations: annotations,
			Adjust: func(spec *corev1.PodSpec) { spec.NodeName, spec.Volumes = instances[i].ID, volumes }}
	}
	bare, budgeted := on(0, "bare", nil), on(1, "budgeted", nil)
	protected := on(2, "protected", map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"})
	scratch := on(3, "scratch", nil, corev1.Volume{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	const disabled = `{"metadata":{"annotations":{"cluster-autoscaler.kubernetes.io/scale-down-disabled":`
	w.patchNode(instances[4].ID, disabled+`"true"}}}`)

	pods, pod := plane.Client.CoreV1().Pods(metav1.NamespaceDefault), bare.Template()
	pod.Name = bare.Name
	_, err := pods.Create(t.Context(), &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, metav1.CreateOptions{})
	w.must(err)
	w.must(w.Budget(t.Context(), budgeted, 0))
	w.deploy(budgeted, protected, scratch)
	before := w.run(bare, budgeted, protected, scratch)

	w.start("a", quickScaleDown...)
	w.settle(5, bare, budgeted, protected, scratch)
	time.Sleep(2 * time.Second) // twice the unneeded time
	if after := w.settle(5, bare, budgeted, protected, scratch); !slices.Equal(podNames(before), podNames(after)) {
		t.Errorf("pods were replaced: %q became %q", podNames(before), podNames(after))
	}
	if ended := w.Cloud.Ended(); len(ended) != 1 || ended[0].ID != instances[5].ID {
		t.Errorf("ended %+v; want only the empty node %s", ended, instances[5].ID)
	}

	w.must(pods.Delete(t.Context(), bare.Name, metav1.DeleteOptions{}))
	w.patchNode(instances[4].ID, disabled+`null}}}`)
	w.settle(3, budgeted, protected, scratch)
}

func TestARestartInMidDrainFinishesTheRemoval(t *testing.T) {
	w := newWorld(t, stack.Options{}, xlarge("general", 2))
	web := onePerNode(stack.Workload{Name: "web", Replicas: 2, CPU: quarterNode, Annotations: map[string]string{kubelet.StopsAfter: "4s"}})
	w.deploy(web)
	w.run(web)
	r := w.start("a", quickScaleDown...)
	w.until("a pod is shutting down", func(c stack.Census) bool {
		return c.CountPods(func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }) > 0
	})
	r.Core.Kill()
	w.must(r.Core.Start())
	w.settle(1, web)
	w.boughtExactly("general", 1)
}

func TestARestartInMidDrainRestoresANodeThatIsNeededAgain(t *testing.T) {
	w := newWorld(t, stack.Options{}, xlarge("general", 2), xlarge("other", 1))
	cordoned := w.Cloud.Instances("other")[0].ID
	w.patchNode(cordoned, `{"spec":{"unschedulable":true},"metadata":{"annotations":{"cluster-autoscaler.kubernetes.io/scale-down-disabled":"true"}}}`)
	web := onePerNode(stack.Workload{Name: "web", Replicas: 2, CPU: quarterNode, Group: "general"})
	w.deploy(web)
	w.run(web)
	r := w.start("a", slices.Concat(quickScaleDown, []string{"--node-delete-delay-after-taint=1m"})...)
	w.until("a node is being removed", func(c stack.Census) bool { return c.CountNodes(stack.Tainted(stack.RemovingTaint)) == 1 })
	r.Core.Kill()

	web.Replicas = 8
	w.deploy(web)
	w.until("pods wait for that node", func(c stack.Census) bool { return c.CountPods(stack.Pending) == 3 && c.CountPods(stack.Serving) == 5 })
	w.must(r.Core.Start())
	for _, node := range w.settle(3, web).Nodes {
		if node.Spec.Unschedulable != (node.Name == cordoned) {
			t.Errorf("%s is cordoned: %t; only %s, which someone else cordoned, should be", node.Name, node.Spec.Unschedulable, cordoned)
		}
	}
	w.boughtExactly("general", 2)
}
