package ingest

import (
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// largestAmount is far above any machine, yet lets thousands of amounts be summed without overflow.
// The API accepts requests such as 8Ei, which must not wrap around to something that fits.
const largestAmount = math.MaxInt64 >> 13

// Resources converts a resource list, rounding up as the scheduler does.
func Resources(list corev1.ResourceList) model.Resources {
	var r model.Resources
	for name, quantity := range list {
		scale := resource.Scale(0)
		if name == corev1.ResourceCPU {
			scale = resource.Milli
		}
		r = r.With(string(name), amount(quantity, scale))
	}
	return r
}

func amount(q resource.Quantity, scale resource.Scale) int64 {
	if q.AsApproximateFloat64() > largestAmount*math.Pow10(int(scale)) {
		return largestAmount
	}
	return q.ScaledValue(scale)
}

// mayBeResized is false if the pod's status adds nothing to its spec. That is so of nearly all pods,
// and weighing the status would be a third of the cost of reading each.
func mayBeResized(pod *corev1.Pod) bool {
	status := &pod.Status
	if status.Resources != nil || status.AllocatedResources != nil || resourcehelper.IsPodResizeInfeasible(pod) {
		return true
	}
	return differ(pod.Spec.Containers, status.ContainerStatuses) || differ(pod.Spec.InitContainers, status.InitContainerStatuses)
}

func differ(containers []corev1.Container, statuses []corev1.ContainerStatus) bool {
	for s := range statuses {
		status := &statuses[s]
		c := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == status.Name })
		same := func(list corev1.ResourceList) bool {
			return list == nil || maps.EqualFunc(list, containers[c].Resources.Requests, resource.Quantity.Equal)
		}
		if c < 0 || !same(status.AllocatedResources) || status.Resources != nil && !same(status.Resources.Requests) {
			return true
		}
	}
	return false
}
