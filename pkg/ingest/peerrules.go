package ingest

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// podPeerRules returns the pod's hard rules about other pods and their hash, or nil.
func (in *Interner) podPeerRules(pod *corev1.Pod) (*model.PeerRules, uint64) {
	var r model.PeerRules
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		r.Affinity = in.terms(pod.Namespace, a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		r.AntiAffinity = in.terms(pod.Namespace, a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	for i := range pod.Spec.TopologySpreadConstraints {
		if c := &pod.Spec.TopologySpreadConstraints[i]; c.WhenUnsatisfiable == corev1.DoNotSchedule {
			r.Spread = append(r.Spread, in.spread(pod, c))
		}
	}
	if len(r.Affinity)+len(r.AntiAffinity)+len(r.Spread) == 0 {
		return nil, 0
	}
	d := newDigest().count(len(r.Affinity)).count(len(r.AntiAffinity))
	for _, t := range slices.Concat(r.Affinity, r.AntiAffinity) {
		d = d.hash(t.Hash)
	}
	for _, s := range r.Spread {
		d = d.hash(s.Hash).numbers(int64(s.MaxSkew), int64(s.MinDomains)).flags(s.Self, s.HonorAffinity, s.HonorTaints)
	}
	hash := d.sum()
	return in.peerRules.intern(hash, func() model.PeerRules { return r }), hash
}

// terms drops repeats, so that a pod holds each term once.
func (in *Interner) terms(namespace string, given []corev1.PodAffinityTerm) (terms []model.Term) {
	for _, t := range given {
		namespaces := t.Namespaces
		if len(namespaces) == 0 && t.NamespaceSelector == nil {
			namespaces = []string{namespace}
		}
		if term := in.term(t.TopologyKey, in.selector(t.LabelSelector, namespaces, t.NamespaceSelector)); !slices.Contains(terms, term) {
			terms = append(terms, term)
		}
	}
	return terms
}

func (in *Interner) term(topology string, pods *model.Selector) model.Term {
	return model.Term{Hash: newDigest().strings(topology).hash(pods.Hash).sum(), Topology: in.names.intern(topology), Pods: pods}
}

func (in *Interner) spread(pod *corev1.Pod, c *corev1.TopologySpreadConstraint) model.Spread {
	selector := withOwnValues(c.LabelSelector, pod.Labels, c.MatchLabelKeys, metav1.LabelSelectorOpIn)
	wanted := requirements(selector)
	self := selector != nil && sortedLabels(pod.Labels).Meet(wanted)
	if len(wanted) == 0 {
		selector = nil // the scheduler counts no pod for an empty selector, though the pod itself matches it
	}
	return model.Spread{
		Term:          in.term(c.TopologyKey, in.selector(selector, []string{pod.Namespace}, nil)),
		MaxSkew:       c.MaxSkew,
		MinDomains:    ptr.Deref(c.MinDomains, 1),
		Self:          self,
		HonorAffinity: ptr.Deref(c.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor,
		HonorTaints:   ptr.Deref(c.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor,
	}
}

// withOwnValues narrows a selector by the pod's own values of the given keys.
func withOwnValues(s *metav1.LabelSelector, labels map[string]string, keys []string, op metav1.LabelSelectorOperator) *metav1.LabelSelector {
	if s == nil || len(keys) == 0 {
		return s
	}
	s = s.DeepCopy()
	for _, key := range keys {
		if value, ok := labels[key]; ok {
			s.MatchExpressions = append(s.MatchExpressions, model.Requirement{Key: key, Operator: op, Values: []string{value}})
		}
	}
	return s
}

// selector follows the API in that a nil one picks no pod and an empty one picks all.
func (in *Interner) selector(pods *metav1.LabelSelector, namespaces []string, byLabels *metav1.LabelSelector) *model.Selector {
	var s model.Selector
	if pods != nil {
		for _, r := range requirements(pods) {
			if model.IsOwnLabel(r.Key) {
				s.Own = append(s.Own, r)
			} else {
				s.Shared = append(s.Shared, r)
			}
		}
		s.Namespaces = sortedSet(namespaces)
		s.ByNamespaceLabels, s.NamespaceLabels = byLabels != nil, requirements(byLabels)
	}
	s.Hash = newDigest().requirements(s.Shared).requirements(s.Own).strings(s.Namespaces...).
		flags(s.ByNamespaceLabels).requirements(s.NamespaceLabels).sum()
	return in.selectors.intern(s.Hash, func() model.Selector { return s })
}

// requirements gives a selector one canonical form, without repeats.
func requirements(s *metav1.LabelSelector) (rs []model.Requirement) {
	if s == nil {
		return nil
	}
	for key, value := range s.MatchLabels {
		rs = append(rs, model.Requirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
	}
	for _, r := range s.MatchExpressions {
		r.Values = sortedSet(r.Values)
		rs = append(rs, r)
	}
	compare := func(a, b model.Requirement) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Operator, b.Operator), slices.Compare(a.Values, b.Values))
	}
	slices.SortFunc(rs, compare)
	return slices.CompactFunc(rs, func(a, b model.Requirement) bool { return compare(a, b) == 0 })
}

func sortedSet(values []string) []string {
	if len(values) == 0 {
		return nil
	}
	values = slices.Clone(values)
	slices.Sort(values)
	return slices.Compact(values)
}
