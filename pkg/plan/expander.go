package plan

import (
	"hash/fnv"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"

	"github.com/outrigger-autoscaler/outrigger/pkg/plan/pack"
)

// tierOf returns the place of a group among the priority expander's tiers. Groups that none names come
// last, so they serve only the pods that no named group can.
func (in *Input) tierOf(group string) int {
	if !slices.Contains(in.Config.Expanders, Priority) {
		return 0
	}
	for i, tier := range in.Priorities {
		if tier.Names(group) {
			return i
		}
	}
	return len(in.Priorities)
}

// Names reports whether one of the tier's patterns matches a group.
func (t PriorityTier) Names(group string) bool {
	return slices.ContainsFunc(t.Groups, func(pattern *regexp.Regexp) bool { return pattern.MatchString(group) })
}

// narrowing returns the expanders that come before price, which has the last word.
func (c *Config) narrowing() []Expander {
	if i := slices.Index(c.Expanders, Price); i >= 0 {
		return c.Expanders[:i]
	}
	return c.Expanders
}

// option is what one group alone would do for the pods that it can serve.
type option struct {
	pool *pool
	// items is the market's items that it can serve, and that no earlier winner has taken.
	items       []int
	pods, nodes int
	waste       float64
	estimated   bool
}

// applyExpanders confines each item to the sites that the chain chooses for it.
//
// The chain picks among all the groups that can serve any pod. The winners get every pod that they can
// serve, and the chain picks again for the rest. Groups that it leaves tied are all winners, and the
// optimiser takes the cheapest mix of them. Pods that a winner has no room for return in the next round.
func (m *market) applyExpanders() {
	chain := m.in.Config.narrowing()
	if len(chain) == 0 {
		return
	}
	options, taken := m.options(), make([]bool, len(m.items))
	for len(options) > 0 {
		winners := options
		for _, expander := range chain {
			winners = m.narrow(winners, expander)
		}
		sites := m.sitesOf(winners)
		for _, winner := range winners {
			for _, i := range winner.items {
				if !taken[i] {
					taken[i], m.items[i].Offers = true, m.items[i].Offers.And(sites)
				}
			}
		}
		options = slices.DeleteFunc(options, func(o *option) bool {
			before := len(o.items)
			o.items = slices.DeleteFunc(o.items, func(i int) bool { return taken[i] })
			o.estimated = o.estimated && len(o.items) == before
			return len(o.items) == 0
		})
	}
}

func (m *market) options() []*option {
	var options []*option
	for _, p := range m.pools {
		o := &option{pool: p}
		for i, item := range m.items {
			if slices.ContainsFunc(p.sites, func(s *site) bool { return item.Offers.Has(s.index) }) {
				o.items = append(o.items, i)
			}
		}
		if len(o.items) > 0 {
			options = append(options, o)
		}
	}
	return options
}

// sitesOf returns the sites of the winners, and of the groups that grow in step with them.
func (m *market) sitesOf(winners []*option) pack.Set {
	var sites pack.Set
	for _, winner := range winners {
		for _, p := range m.similarTo(winner.pool) {
			for _, s := range p.sites {
				sites.Add(s.index)
			}
		}
	}
	return sites
}

// narrow returns the options that an expander finds best.
func (m *market) narrow(options []*option, expander Expander) []*option {
	if len(options) == 1 {
		return options
	}
	const tie = 1e-9
	var best []*option
	least := math.Inf(1)
	for _, o := range options {
		switch score := m.score(o, expander); {
		case score < least-tie:
			best, least = append(best[:0], o), score
		case score <= least+tie:
			best = append(best, o)
		}
	}
	return best
}

// score is lower for the option that the expander prefers.
func (m *market) score(o *option, expander Expander) float64 {
	switch expander {
	case Priority:
		return float64(o.pool.tier)
	case Random:
		name := fnv.New64a()
		_, _ = name.Write([]byte(o.pool.Name)) // a hash takes every write
		return rand.New(rand.NewPCG(m.in.Seed, name.Sum64())).Float64()
	case LeastWaste:
		return m.estimate(o).waste
	case MostPods:
		return -float64(m.estimate(o).pods)
	case LeastNodes:
		return float64(m.estimate(o).nodes)
	case Price:
	}
	return 0
}

// estimate works out how many nodes the option takes, how many pods they hold, and the idle shares of
// their CPU and memory, added together.
func (m *market) estimate(o *option) *option {
	if o.estimated {
		return o
	}
	s := o.pool.next()
	most, _ := m.ceiling.allows(o.pool)
	var load pack.Vector
	o.nodes, load = m.fillAlone(o.items, s.room, most)
	capacity, nodes := s.node.Capacity, float64(o.nodes)
	o.waste = 2 - load[pack.CPU]/(nodes*float64(max(capacity.MilliCPU, 1))) - load[pack.Memory]/(nodes*float64(max(capacity.Memory, 1)))
	o.pods, o.estimated = int(math.Round(load[pack.Pods])), true
	return o
}

// fillAlone returns how many nodes of one size the items take, up to most, and what those then hold.
// Many items pack closely, so their total size is answer enough.
func (m *market) fillAlone(indexes []int, room pack.Vector, most int) (int, pack.Vector) {
	const fewItems = 24
	var load pack.Vector
	if len(indexes) <= fewItems {
		problem, nodes := pack.Problem{Offers: []pack.Offer{{Room: room, Price: 1, Most: most}}}, 0
		for _, i := range indexes {
			item := m.items[i]
			item.Offers = pack.Set{1}
			problem.Items = append(problem.Items, item)
		}
		for _, bin := range pack.Cheapest(problem, 0).Bins {
			nodes += bin.Nodes
			load.Add(&bin.Load, bin.Nodes)
		}
		return max(nodes, 1), load
	}
	needed := 1.0
	for _, i := range indexes {
		item := &m.items[i]
		if load.Add(&item.Size, item.Count); item.PerNode > 0 {
			needed = max(needed, float64(item.Count)/float64(item.PerNode))
		}
	}
	needed = math.Ceil(max(needed, load.Share(&room)))
	for d := range load {
		load[d] *= min(float64(most)/needed, 1)
	}
	return min(int(needed), most), load
}
