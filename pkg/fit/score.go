package fit

import (
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// What the scheduler scores a pod as if it requests none, and the weights of its default profile.
const (
	defaultMilliCPU = 100
	defaultMemory   = 200 << 20
	taintWeight     = 3
	affinityWeight  = 2
)

// Score estimates how much the default scheduler would like the host for the pod: for being empty,
// for ending up balanced, for having no soft taint, and for meeting the pod's preferred node affinity.
// Soft rules between pods and image locality are left out, so it predicts a tendency, not a choice.
func (q *Query) Score(h *Host) int {
	want, all, used := &q.Kind.Requests, &h.Node.Allocatable, &h.Requested
	cpu, memory := want.MilliCPU, want.Memory
	if cpu == 0 {
		cpu = defaultMilliCPU
	}
	if memory == 0 {
		memory = defaultMemory
	}
	empty := (percentFree(used.MilliCPU+cpu, all.MilliCPU) + percentFree(used.Memory+memory, all.Memory)) / 2
	imbalance := math.Abs(share(used.MilliCPU+want.MilliCPU, all.MilliCPU)-share(used.Memory+want.Memory, all.Memory)) / 2
	f := q.filters[0]
	return empty + int(100*(1-imbalance)) + taintWeight*f.taintScore(h) + affinityWeight*f.preferenceScore(h)
}

func percentFree(used, all int64) int {
	if used >= all {
		return 0
	}
	return int((all - used) * 100 / all)
}

func share(used, all int64) float64 {
	if used >= all {
		return 1
	}
	return float64(used) / float64(all)
}

// taintScore passes over Outrigger's own soft taint. A node that takes pods in a plan is one that stays
// and will lose it; were it counted, each plan could overturn the one that set it.
func (f *nodeFilter) taintScore(h *Host) int {
	for i := range h.Node.Taints {
		if t := &h.Node.Taints[i]; t.Effect == corev1.TaintEffectPreferNoSchedule && t.Key != model.UnneededTaint && !f.tolerates(t) {
			return 0
		}
	}
	return 100
}

func (f *nodeFilter) preferenceScore(h *Host) int {
	if f.preferred == nil {
		return 0
	}
	var possible int64
	for _, term := range f.rules.Preferred {
		possible += int64(term.Weight)
	}
	return int(100 * f.preferred.Score(f.asAPI(h.Node)) / max(1, possible))
}

// Best returns the fitting host with the highest score, the first of equals, or nil.
func (q *Query) Best() (best *Host) {
	highest := -1
	for h := range q.Fitting() {
		if score := q.Score(h); score > highest {
			best, highest = h, score
		}
	}
	return best
}
