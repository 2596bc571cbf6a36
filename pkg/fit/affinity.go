package fit

import (
	"slices"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

func (q *Query) preparePeers() {
	t, rules := q.trial, q.Kind.Peers
	if rules == nil {
		return
	}
	blind := func(term model.Term) bool { return len(term.Pods.NamespaceLabels) > 0 && !t.cluster.KnowsNamespaces() }
	if slices.ContainsFunc(rules.Affinity, blind) || slices.ContainsFunc(rules.AntiAffinity, blind) {
		q.unmodelled = "labels of namespaces that the autoscaler cannot read"
	}
	// A pod counts towards affinity only if it meets all the terms at once.
	var all []*model.Selector
	q.firstOfItsKind = true
	for _, term := range rules.Affinity {
		all = append(all, term.Pods)
		q.firstOfItsKind = q.firstOfItsKind && q.Matches(term)
	}
	for _, term := range rules.Affinity {
		q.affinity = append(q.affinity, t.tally(t.topology(term.Topology), nil, all...))
	}
	for _, term := range rules.AntiAffinity {
		q.antiAffinity = append(q.antiAffinity, t.tally(t.topology(term.Topology), nil, term.Pods))
		t.guard(term)
	}
	for i := range rules.Spread {
		s := &rules.Spread[i]
		territory := t.territory(q.Kind, s)
		q.spreads = append(q.spreads, Spread{Spread: s, tally: t.tally(territory.topology, territory, s.Pods)})
	}
}

// Matches reports whether a term picks these pods.
func (q *Query) Matches(term model.Term) bool { return q.trial.cluster.Selects(term.Pods, q.pod) }

func checkAffinity(q *Query, h *Host, why *Refusal) bool {
	first := q.firstOfItsKind
	for _, tally := range q.affinity {
		first = first && tally.occupied == 0
	}
	for i, tally := range q.affinity {
		if tally.topology.domain(h) == noDomain {
			return why.set(TopologyLabel, tally.topology.key, 0, 0)
		}
		if !first && tally.near(h) == 0 {
			return why.setTerm(PodAffinity, q.Kind.Peers.Affinity[i], h, 1, 0)
		}
	}
	return true
}

func checkAntiAffinity(q *Query, h *Host, why *Refusal) bool {
	for i, tally := range q.antiAffinity {
		if n := tally.near(h); n > 0 {
			return why.setTerm(PodAntiAffinity, q.Kind.Peers.AntiAffinity[i], h, 0, n)
		}
	}
	return true
}

func checkOthersAntiAffinity(q *Query, h *Host, why *Refusal) bool {
	if pass := q.trial.secondPass; pass != nil && pass.skipsGuards {
		return true
	}
	for _, g := range q.trial.guardsAgainst(q.cohort) {
		if n := g.holders.near(h); n > 0 && g.term.Pods.Allows(q.pod) {
			return why.setTerm(OthersAntiAffinity, g.term, h, 0, n)
		}
	}
	return true
}
