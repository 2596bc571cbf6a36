package control

import (
	"slices"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/catalog"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

// Input is what a plan made now would be given. It points at the live cluster, so it is valid only
// until the next step.
func (c *Controller) Input() *plan.Input {
	in := &plan.Input{
		Now: c.now, Config: &c.config.Plan, Cluster: c.cluster, Leaving: c.census.leaving,
		Headroom: c.headroom, Priorities: c.priorities, Self: c.config.Self, Seed: c.config.Seed,
	}
	for _, g := range c.groups {
		in.Groups = append(in.Groups, c.planGroup(g))
	}
	return in
}

func (c *Controller) planGroup(g *group) *plan.Group {
	p := &plan.Group{
		Name: g.name, Template: g.template, Removal: g.removal, Nodes: slices.Clone(g.members),
		Debt: g.nodes(g.Debt), Spare: g.spare(), Closed: g.closed, Frozen: g.frozen,
		Room:       max(g.read.Max-g.size()-g.raising()+g.Debt, 0) / g.units(),
		Rebalances: g.rebalances(),
	}
	if g.template != nil {
		p.Upcoming = g.upcoming
	} else {
		// Nodes of an unknown kind can be promised to no pod, but like a debt they count against the limits.
		p.Debt += len(slices.DeleteFunc(slices.Clone(g.upcoming), func(u plan.Upcoming) bool { return u.Node != "" }))
	}
	for i := range p.Nodes {
		m := &p.Nodes[i]
		m.UnneededSince = c.unneededSince(m.Name)
		m.Retiring, m.Reserved = c.swap.retires(m.Name), c.reserved(g, m.Name)
	}
	for kind, b := range g.Unhelpful {
		if c.now.Before(b.Until) {
			if p.Unhelpful == nil {
				p.Unhelpful = map[uint64]time.Time{}
			}
			p.Unhelpful[kind] = b.Until
		}
	}
	return p
}

// spare counts instances and not desired capacity, since a debt keeps no pod running. With weights
// it assumes that the heaviest go.
func (g *group) spare() int {
	heaviest := 1
	for _, in := range g.active {
		heaviest = max(heaviest, in.Units)
	}
	return max(g.filled-g.leavingUnits-g.read.Min, 0) / heaviest
}

func (g *group) priceOf(instanceType string) (list, paid catalog.Price) {
	if g.template == nil {
		return list, paid
	}
	return g.template.PriceOf(instanceType)
}
