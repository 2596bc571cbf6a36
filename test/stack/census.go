package stack

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outrigger-autoscaler/outrigger/test/controlplane/kubelet"
)

// The autoscaler's taints.
const (
	UnneededTaint = "DeletionCandidateOfClusterAutoscaler"
	RemovingTaint = "ToBeDeletedByClusterAutoscaler"
)

// Census is the cluster's nodes and workload pods at one time. It leaves out DaemonSet pods.
type Census struct {
	Nodes []corev1.Node
	Pods  []corev1.Pod
}

// Census reads the cluster.
func (s *Stack) Census(ctx context.Context) (Census, error) {
	nodes, err := s.Plane.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return Census{}, err
	}
	pods, err := s.Plane.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return Census{}, err
	}
	return Census{nodes.Items, slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		owner := metav1.GetControllerOf(&pod)
		return owner != nil && owner.Kind == "DaemonSet"
	})}, nil
}

// CountPods counts the pods that pass a test.
func (c Census) CountPods(test func(*corev1.Pod) bool) int { return count(c.Pods, test) }

// CountNodes counts the nodes that pass a test.
func (c Census) CountNodes(test func(*corev1.Node) bool) int { return count(c.Nodes, test) }

func count[T any](items []T, test func(*T) bool) (n int) {
	for i := range items {
		if test(&items[i]) {
			n++
		}
	}
	return n
}

// Runs reports whether exactly the workloads' pods exist, and all of them serve.
func (c Census) Runs(workloads ...Workload) bool {
	total := 0
	for _, w := range workloads {
		total += w.Replicas
		if c.CountPods(func(pod *corev1.Pod) bool { return pod.Labels["app"] == w.Name && Serving(pod) }) != w.Replicas {
			return false
		}
	}
	return len(c.Pods) == total
}

// Serving reports whether a pod is ready and not on its way out.
func Serving(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && kubelet.PodIsReady(pod) }

// Pending reports whether a pod has no node.
func Pending(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" }

// Tainted returns a test for nodes that have any of the taints.
func Tainted(keys ...string) func(*corev1.Node) bool {
	return func(node *corev1.Node) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(keys, t.Key) })
	}
}

// Events returns the events that the autoscaler has recorded, oldest first.
func (s *Stack) Events(ctx context.Context) ([]corev1.Event, error) {
	events, err := s.Plane.Client.CoreV1().Events(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "source=" + Name})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return events.Items, nil
}
