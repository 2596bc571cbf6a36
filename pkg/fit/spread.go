package fit

import "github.com/outrigger-autoscaler/outrigger/pkg/model"

// Spread is a hard topology spread constraint, with its counts as the trial now has them.
type Spread struct {
	*model.Spread
	tally *tally
}

// Spreads returns the pod's constraints.
func (q *Query) Spreads() []Spread { return q.spreads }

// Count returns the number of matching pods in the domain with that label value.
func (s Spread) Count(value string) int { return s.tally.pods.get(s.tally.topology.domains[value]) }

// Near returns the number of matching pods in the host's domain.
func (s Spread) Near(h *Host) int { return s.tally.near(h) }

// Domains returns the number of domains that have an eligible host.
func (s Spread) Domains() int { return s.tally.territory.domains }

// Min returns the count against which skew is measured.
func (s Spread) Min() int {
	y := s.tally
	if domains := s.Domains(); y.occupied == 0 || y.occupied < domains || domains < int(s.MinDomains) {
		return 0
	}
	for y.levels[y.floor] == 0 {
		y.floor++
	}
	return y.floor
}

// skew is what placing the pod on the host would make it.
func (s Spread) skew(h *Host) int {
	skew := s.Near(h) - s.Min()
	if s.Self {
		skew++
	}
	return skew
}

func checkSpread(q *Query, h *Host, why *Refusal) bool {
	for _, s := range q.spreads {
		if s.tally.topology.domain(h) == noDomain {
			return why.set(TopologyLabel, s.Topology, 0, 0)
		}
		if skew := s.skew(h); skew > int(s.MaxSkew) {
			return why.setTerm(TopologySpread, s.Term, h, skew, int(s.MaxSkew))
		}
	}
	return true
}
