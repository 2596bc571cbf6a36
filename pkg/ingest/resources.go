package ingest

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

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
