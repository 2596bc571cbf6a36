package plan

import (
	"slices"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan/pack"
)

const (
	// patience is the share of the new nodes' price that is worth paying to spare their last pods a second
	// wait for nodes to boot. Pods that have had that second wait are few, and get renewedPatience.
	patience, renewedPatience = 0.2, 1.0
	// headStart is how much earlier a node must be asked for, to be full before the next ones are ready.
	headStart = 5 * time.Second
	// burstTail is for how long after their creation pods may top up the margin of nodes asked for before them.
	burstTail = 5 * time.Second
)

// hedge adds a margin for the scheduler's way of placing pods, which is looser than the plan's, and
// reports whether it did so, in which case the pods have been seated afresh.
//
// Only a shortage under the tightest seating starts a purchase, and only a purchase gets a margin. The gap
// between the two keeps the plan still while nodes join and pods bind. The exception is the tail of a
// burst: pods created since the last purchase may not use up its margin unnoticed.
func (g *grower) hedge() bool {
	if len(g.classes) < 2 || len(g.seats) < 2 || g.ceiling.bought == 0 && !g.inBurstTail() {
		return false
	}
	m := &market{grower: g}
	open := m.listOffers()
	arrivals := m.listSeated()
	arrivals = append(arrivals, m.listUnseated(open)...)
	m.evenBurstables()
	if len(g.in.Config.narrowing()) > 0 {
		for _, s := range g.sites {
			if s.pool.bought+len(s.pool.Upcoming) == 0 {
				m.offers[s.index].Most = 0 // the expanders did not choose it
			}
		}
	}
	worth := patience
	if slices.ContainsFunc(g.classes, func(c *class) bool { return c.overdue }) {
		worth = renewedPatience
	}
	added := pack.Hedge(pack.Problem{Items: m.items, Offers: m.offers, Budget: g.ceiling.budget()}, g.emptyFleet(), arrivals, worth)
	if slices.Max(added) == 0 && g.wanted > fewPods {
		added = m.cushion()
	}
	bins := m.marginBins(added)
	if len(bins) > 0 {
		g.addMargin(bins)
	}
	return len(bins) > 0
}

// cushion is the margin of a burst too large to replay: a fixed share of the nodes bought where the
// plan's own seating, which does better than the scheduler, has left pods over.
func (m *market) cushion() []int {
	const share = 0.03
	added, owed := make([]int, len(m.sites)), 0.5
	for _, s := range m.sites {
		if s.bought > 0 && slices.ContainsFunc(m.classes, func(c *class) bool { return c.left() > 0 && c.suitsSite(s) }) {
			owed += share * float64(s.bought)
			added[s.index] = int(owed)
			owed -= float64(added[s.index])
		}
	}
	return added
}

// inBurstTail reports whether pods have only just come, after the latest request for nodes.
func (g *grower) inBurstTail() bool {
	var asked time.Time
	for _, b := range g.empty {
		if b.since.After(asked) {
			asked = b.since
		}
	}
	if asked.IsZero() {
		return false
	}
	for _, c := range g.classes {
		for _, pod := range c.pods {
			if created := pod.Created.Time(); created.After(asked) && g.in.Now.Sub(created) < burstTail {
				return true
			}
		}
	}
	return false
}

// emptyFleet counts the empty nodes by site.
func (g *grower) emptyFleet() pack.Fleet {
	fleet := pack.Fleet{Nodes: make([]int, len(g.sites)), Early: make([]int, len(g.sites))}
	for _, b := range g.empty {
		fleet.Nodes[b.site.index]++
		if b.stage != isPlanned && g.in.Now.Sub(b.since) >= headStart {
			fleet.Early[b.site.index]++
		}
	}
	return fleet
}

// listSeated makes items of the pods seated on empty nodes. A pod with rules about zones is
// taken to stay in the zone of its seat.
func (m *market) listSeated() (arrivals []pack.Arrival) {
	type place struct {
		class  *class
		domain int
	}
	index, domains := map[place]int{}, map[*class][]domain{}
	for s, pod := range m.seatedPods() {
		c := s.class
		if !s.berth.empty || c.headroom || !c.sites.Has(s.berth.site.index) {
			continue
		}
		if domains[c] == nil {
			domains[c] = []domain{{sites: c.sites}}
			if c.query.Kind.Peers != nil {
				domains[c] = m.domains(c, c.sites)
			}
		}
		at := place{c, slices.IndexFunc(domains[c], func(d domain) bool { return d.sites.Has(s.berth.site.index) })}
		i, known := index[at]
		if !known {
			i, index[at] = len(m.items), len(m.items)
			m.add(c, c.item(0, domains[c][at.domain].sites))
		}
		m.items[i].Count++
		arrivals = append(arrivals, arrivalOf(pod, i))
	}
	return arrivals
}

// listUnseated adds the pods without a seat that any new node of the right size would take.
func (m *market) listUnseated(open pack.Set) (arrivals []pack.Arrival) {
	for _, c := range m.classes {
		if c.left() == 0 || c.headroom || c.awaiting || !c.query.Plain() || c.sites.And(open) == nil || m.shunned(c) {
			continue
		}
		for _, pod := range c.pods[c.seated:] {
			arrivals = append(arrivals, arrivalOf(pod, len(m.items)))
		}
		m.add(c, c.item(c.left(), c.sites))
	}
	return arrivals
}

func arrivalOf(pod *model.Pod, item int) pack.Arrival {
	return pack.Arrival{Item: item, Priority: pod.Kind.Priority, Second: int64(pod.Created)}
}

// marginBins lets each added node go to a similar group, if that serves the same pods.
func (m *market) marginBins(added []int) []pack.Bin {
	var bins []pack.Bin
	for offer, n := range added {
		if n == 0 {
			continue
		}
		bin := pack.Bin{Offer: offer, Nodes: n}
		for _, item := range m.items {
			switch {
			case !item.Offers.Has(offer):
			case bin.Offers == nil:
				bin.Offers = item.Offers
			default:
				bin.Offers = bin.Offers.And(item.Offers)
			}
		}
		bins = append(bins, bin)
	}
	return bins
}

// addMargin buys the nodes, unless they would unseat a pod, as a new topology domain can.
func (g *grower) addMargin(bins []pack.Bin) {
	seated, tight := len(g.seats), make([]int, len(g.sites))
	for _, s := range g.sites {
		tight[s.index] = s.bought
	}
	g.distribute(bins)
	if g.reseat(evenly, tightly, evenlyThroughout); len(g.seats) < seated {
		for _, p := range g.pools {
			p.trim(func(s *site) int { return tight[s.index] })
		}
		g.ceiling.recount()
		g.reseat(tightly, evenly, evenlyThroughout)
	}
	g.dropUnused()
	for _, s := range g.sites {
		s.pool.margin += max(s.bought-tight[s.index], 0)
	}
}
