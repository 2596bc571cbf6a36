package ingest

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/nodedeclaredfeatures/features"
	featuretypes "k8s.io/component-helpers/nodedeclaredfeatures/types"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

func (in *Interner) podNodeRules(pod *corev1.Pod) *model.NodeRules {
	r := model.NodeRules{Selector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations}
	// A daemon's affinity names its node. Once it is bound that says nothing, as it never moves, and
	// would give each of its siblings a kind of its own.
	owner := metav1.GetControllerOfNoCopy(pod)
	settled := pod.Spec.NodeName != "" && owner != nil && owner.Kind == "DaemonSet"
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && !settled {
		r.Required = a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		r.Preferred = a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	}
	info := &featuretypes.PodInfo{Spec: &pod.Spec}
	for _, feature := range features.AllFeatures {
		if feature.InferForScheduling(info) {
			r.Features = append(r.Features, feature.Name())
		}
	}
	return in.shareNodeRules(r)
}

func (in *Interner) shareNodeRules(r model.NodeRules) *model.NodeRules {
	d := newDigest().labels(sortedLabels(r.Selector)).strings(r.Features...).requirements(r.Zones).flags(r.Required != nil)
	if r.Required != nil {
		d = d.message(r.Required)
	}
	d = d.count(len(r.Preferred))
	for i := range r.Preferred {
		d = d.message(&r.Preferred[i])
	}
	for _, t := range r.Tolerations {
		d = d.strings(t.Key, string(t.Operator), t.Value, string(t.Effect))
	}
	r.Hash = d.sum()
	return in.nodeRules.intern(r.Hash, func() model.NodeRules {
		if len(r.Selector) == 0 {
			r.Selector = nil
		}
		r.Tolerations = slices.Clone(r.Tolerations)
		for i := range r.Tolerations {
			r.Tolerations[i].TolerationSeconds = nil // it has no say in scheduling, and is not in the hash
		}
		return r
	})
}
