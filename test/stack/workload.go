package stack

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/retry"
)

// Workload describes pods in the default namespace.
type Workload struct {
	Name        string
	Replicas    int
	CPU, Memory string // requests
	GPUs        int    // a pod with some tolerates the taint nvidia.com/gpu
	Group       string // if set, the only group that it runs on
	Annotations map[string]string
	Adjust      func(*corev1.PodSpec) // for anything else
}

func (w Workload) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": w.Name}}
}

// Template returns the workload's pod.
func (w Workload) Template() corev1.PodTemplateSpec {
	needs := corev1.ResourceRequirements{Requests: corev1.ResourceList{}}
	for name, amount := range map[corev1.ResourceName]string{corev1.ResourceCPU: w.CPU, corev1.ResourceMemory: w.Memory} {
		if amount != "" {
			needs.Requests[name] = resource.MustParse(amount)
		}
	}
	var spec corev1.PodSpec
	if w.GPUs > 0 {
		needs.Limits = corev1.ResourceList{"nvidia.com/gpu": *resource.NewQuantity(int64(w.GPUs), resource.DecimalSI)}
		spec.Tolerations = []corev1.Toleration{{Key: "nvidia.com/gpu", Operator: corev1.TolerationOpExists}}
	}
	if w.Group != "" {
		spec.NodeSelector = map[string]string{GroupLabel: w.Group}
	}
	spec.Containers = []corev1.Container{{Name: "main", Image: "never-pulled", Resources: needs}}
	if w.Adjust != nil {
		w.Adjust(&spec)
	}
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: w.selector().MatchLabels, Annotations: w.Annotations}, Spec: spec}
}

// Deploy creates a Deployment for each workload, or scales the one that exists.
func (s *Stack) Deploy(ctx context.Context, workloads ...Workload) (err error) {
	deployments := s.Plane.Client.AppsV1().Deployments(metav1.NamespaceDefault)
	for _, w := range workloads {
		err = errors.Join(err, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			scale, err := deployments.GetScale(ctx, w.Name, metav1.GetOptions{})
			if apierrors.IsNotFound(err) {
				return errorOf(deployments.Create(ctx, &appsv1.Deployment{
					ObjectMeta: metav1.ObjectMeta{Name: w.Name},
					Spec:       appsv1.DeploymentSpec{Replicas: new(int32(w.Replicas)), Selector: w.selector(), Template: w.Template()},
				}, metav1.CreateOptions{}))
			}
			if err != nil {
				return err
			}
			scale.Spec.Replicas = int32(w.Replicas)
			return errorOf(deployments.UpdateScale(ctx, w.Name, scale, metav1.UpdateOptions{}))
		}))
	}
	return err
}

// DeployEverywhere creates a DaemonSet that tolerates every taint.
func (s *Stack) DeployEverywhere(ctx context.Context, w Workload) error {
	template := w.Template()
	template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	return errorOf(s.Plane.Client.AppsV1().DaemonSets(metav1.NamespaceDefault).Create(ctx, &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: w.Name},
		Spec:       appsv1.DaemonSetSpec{Selector: w.selector(), Template: template},
	}, metav1.CreateOptions{}))
}

// Budget creates a PodDisruptionBudget for a workload.
func (s *Stack) Budget(ctx context.Context, w Workload, maxUnavailable int) error {
	return errorOf(s.Plane.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault).Create(ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: w.Name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: w.selector(), MaxUnavailable: new(intstr.FromInt(maxUnavailable))},
	}, metav1.CreateOptions{}))
}
