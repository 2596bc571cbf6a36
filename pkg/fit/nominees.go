package fit

import "slices"

// secondPass describes a check that is made with a host's nominees placed on it.
type secondPass struct {
	// The scheduler drops a plugin that finds nothing to do among the bound pods, before it has seen the
	// nominees. Their anti-affinity, or their ReadWriteOncePod claims, then go unheeded.
	skipsGuards, skipsClaims bool
}

// passesWithNominees is the scheduler's second pass: nominated pods may or may not arrive, so a host
// must do both with and without those that do not yield to this pod.
func (q *Query) passesWithNominees(h *Host, checks []check, why *Refusal) bool {
	t := q.trial
	guarded := slices.ContainsFunc(t.guardsAgainst(q.cohort), func(g *guard) bool { return g.holders.occupied > 0 && g.term.Pods.Allows(q.pod) })
	mark := t.Mark()
	t.secondPass = &secondPass{skipsGuards: !guarded && len(q.affinity)+len(q.antiAffinity) == 0, skipsClaims: len(q.Kind.Disks) == 0}
	for _, p := range h.Nominees {
		if p.PodKey != q.pod.PodKey && p.Kind.Priority >= q.Kind.Priority && t.seated[p] == 0 {
			t.Place(p, h)
		}
	}
	passes := q.run(h, checks, why)
	t.Revert(mark)
	t.secondPass = nil
	return passes
}
