package ingest

import (
	"errors"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// ActiveCapacity is the provisioning strategy that keeps running nodes free, and the default.
const ActiveCapacity = "buffer.x-k8s.io/active-capacity"

// MaxBufferPods is the most pods for which one buffer may keep room.
const MaxBufferPods = 20_000

// Buffer is the part of an autoscaling.x-k8s.io CapacityBuffer that is used here.
type Buffer struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              BufferSpec   `json:"spec"`
	Status            BufferStatus `json:"status"`
}

// BufferSpec gives the shape of one pod, by one of two references, and the number of them.
type BufferSpec struct {
	ProvisioningStrategy string                            `json:"provisioningStrategy"`
	PodTemplateRef       *corev1.LocalObjectReference      `json:"podTemplateRef"`
	ScalableRef          *corev1.TypedLocalObjectReference `json:"scalableRef"`
	Replicas             *int32                            `json:"replicas"`
	Percentage           *int32                            `json:"percentage"`
	Limits               corev1.ResourceList               `json:"limits"`
}

// BufferStatus is what a controller made of the spec. No field is omitted, so that as a merge patch it
// also clears what no longer holds.
type BufferStatus struct {
	ProvisioningStrategy  string                       `json:"provisioningStrategy"`
	PodTemplateRef        *corev1.LocalObjectReference `json:"podTemplateRef"`
	PodTemplateGeneration *int64                       `json:"podTemplateGeneration"`
	Replicas              *int32                       `json:"replicas"`
	Conditions            []metav1.Condition           `json:"conditions"`
}

// Size is the larger of replicas and the percentage of the workload's, within the limits; with neither, it
// is as many pods as the limits hold. The workload's replicas are nil for a buffer that names none.
func (s *BufferSpec) Size(requests model.Resources, workload *int32) (int32, error) {
	size, stated := int64(0), false
	if s.Replicas != nil {
		size, stated = int64(*s.Replicas), true
	}
	if s.Percentage != nil && workload != nil {
		size, stated = max(size, (int64(*s.Percentage)*int64(*workload)+99)/100), true
	}
	if s.Limits != nil {
		held := podsWithin(s.Limits, requests)
		if held == math.MaxInt64 {
			return 0, errors.New("the pod requests none of the resources in spec.limits")
		}
		if !stated || held < size {
			size, stated = held, true
		}
	}
	switch {
	case !stated:
		return 0, errors.New("set spec.replicas, spec.limits, or spec.percentage with spec.scalableRef")
	case size > MaxBufferPods:
		return 0, fmt.Errorf("it comes to %d pods, and at most %d are supported: use fewer, larger ones", size, MaxBufferPods)
	}
	return int32(max(size, 0)), nil
}

// podsWithin goes by the list's names, since a limit of zero is a limit too.
func podsWithin(list corev1.ResourceList, requests model.Resources) int64 {
	limits, held := Resources(list), int64(math.MaxInt64)
	for name := range list {
		if each := requests.Get(string(name)); each > 0 {
			held = min(held, limits.Get(string(name))/each)
		}
	}
	return held
}

// BufferPod returns the pod for which a buffer keeps room. It has no claims on volumes, since those of a
// template do not exist and those of a live pod are taken.
func (in *Interner) BufferPod(buffer *Buffer, template *corev1.PodTemplateSpec) *model.Pod {
	shape := &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: template.Labels}, Spec: *template.Spec.DeepCopy()}
	shape.Spec.SchedulingGates = nil
	shape.Spec.Volumes = slices.DeleteFunc(shape.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil || v.Ephemeral != nil
	})
	pod := in.PodFromTemplate(model.PodKey{Namespace: buffer.Namespace, Name: "capacity-buffer-" + buffer.Name}, shape)
	pod.Traits = &model.Traits{Owner: model.Owner{Kind: "CapacityBuffer", Name: buffer.Name}}
	pod.Created = model.Instant(buffer.CreationTimestamp.Unix())
	return pod
}

// Copies returns numbered copies of a buffer's pod.
func Copies(pod *model.Pod, n int) []*model.Pod {
	copies := make([]*model.Pod, n)
	for i := range copies {
		copies[i] = new(*pod)
		copies[i].Name = fmt.Sprintf("%s-%d", pod.Name, i+1)
	}
	return copies
}
