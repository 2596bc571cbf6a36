package ingest

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// PodFromTemplate makes the record of the unbound pod that a template would give.
func (in *Interner) PodFromTemplate(key model.PodKey, template *corev1.PodTemplateSpec) *model.Pod {
	return in.Pod(defaulted(key, template))
}

// DaemonSet makes the record of a DaemonSet.
func (in *Interner) DaemonSet(ds *appsv1.DaemonSet) *model.DaemonSet {
	key := in.key(ds)
	pod := defaulted(key, &ds.Spec.Template)
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Name: ds.Name, Controller: new(true)}}

	// The tolerations that the DaemonSet controller gives every pod.
	tolerate := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect})
		}
	}
	tolerate(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure,
		corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if pod.Spec.HostNetwork {
		tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	return &model.DaemonSet{Key: key, Pod: in.Pod(pod)}
}

// defaulted does what the API server does to a pod but not to a template.
func defaulted(key model.PodKey, template *corev1.PodTemplateSpec) *corev1.Pod {
	template = template.DeepCopy()
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: key.Namespace, Name: key.Name, Labels: template.Labels, Annotations: template.Annotations,
	}}
	pod.Spec.NodeName = ""
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			defaultContainer(&containers[i], pod.Spec.HostNetwork)
		}
	}
	if pod.Spec.Resources != nil {
		// A pod-level limit stands for the request only where no container makes one.
		defaultRequests(pod.Spec.Resources, resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{}))
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		foldLabelKeys(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, pod.Labels)
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		foldLabelKeys(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, pod.Labels)
	}
	return pod
}

func defaultContainer(c *corev1.Container, hostNetwork bool) {
	defaultRequests(&c.Resources, nil)
	for i := range c.Ports {
		if port := &c.Ports[i]; hostNetwork && port.HostPort == 0 {
			port.HostPort = port.ContainerPort
		}
	}
}

func defaultRequests(r *corev1.ResourceRequirements, except corev1.ResourceList) {
	if r.Requests == nil {
		r.Requests = corev1.ResourceList{}
	}
	for name, limit := range r.Limits {
		_, stated := r.Requests[name]
		if _, excepted := except[name]; !stated && !excepted {
			r.Requests[name] = limit
		}
	}
}

func foldLabelKeys(terms []corev1.PodAffinityTerm, labels map[string]string) {
	for i := range terms {
		t := &terms[i]
		t.LabelSelector = withOwnValues(t.LabelSelector, labels, t.MatchLabelKeys, metav1.LabelSelectorOpIn)
		t.LabelSelector = withOwnValues(t.LabelSelector, labels, t.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	}
}
