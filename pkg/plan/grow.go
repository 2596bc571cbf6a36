package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/fit"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan/pack"
)

const (
	// maxRounds bounds the purchases of one plan, and maxReseated the pods that it seats again from the
	// start. A plan usually takes one or two of each of these steps.
	maxRounds, maxReseated = 150, 60_000
	// lastFew is the part of the unseated pods, as one in so many, that is left for the margin to hold.
	lastFew = 10
	// settling is how long after a node became ready its daemons may still be on their way.
	settling = time.Minute
)

// Grow plans the nodes to add for the pods that need room.
//
// It keeps no memory, so what it buys must be enough for the next call to see that nothing is missing.
// It therefore works towards a fixed point: seat the pods on the nodes that exist, are on their way or
// are planned; buy for those left over; and seat them all again from the start, just as the next call
// will. The optimiser only proposes. A node stays in the plan if the full rules put a pod on it.
func Grow(in *Input) *Growth {
	growth := &Growth{}
	pods := newTriage(in).sort(growth)
	if len(pods)+len(in.Leaving)+len(in.Headroom) == 0 {
		return growth
	}
	g := newGrower(in, growth)
	if !g.prepare(pods) {
		return growth
	}
	g.reseat(tightly, evenly, evenlyThroughout)
	// The margin usually has room for the last few pods, and at a better price than nodes of their own.
	bought := g.extend(g.wanted - (g.wanted-len(g.seats))/lastFew)
	if !g.hedge() && bought {
		g.reseat(tightly, evenly, evenlyThroughout)
		g.dropUnused()
	}
	for n := 0; g.extend(g.wanted) && n < max(maxReseated/g.wanted, 3); n++ {
		g.reseat(evenly, tightly, evenlyThroughout)
		g.dropUnused()
	}
	g.report()
	return growth
}

// Helps reports whether the pod would fit the node if it held only its daemons.
func Helps(in *Input, node string, pod *model.Pod) bool {
	trial := fit.NewTrial(in.Cluster)
	host := trial.Host(node)
	return host != nil && trial.Query(pod).FitsEmptied(host)
}

// grower is a scale-up plan in the making.
type grower struct {
	in     *Input
	trial  *fit.Trial
	growth *Growth

	classes []*class
	wanted  int
	axes    axes
	// least is the smallest request for each resource.
	least pack.Vector
	pools []*pool
	// shunning is the pools that have kinds of pod they are not tried for.
	shunning []*pool
	sites    []*site
	ceiling  *ceiling
	rounds   int
	// arrivals is the nodes that have only just become ready, and bindingEnds when the scheduler
	// should have filled them.
	arrivals    []*fit.Host
	bindingEnds model.Instant

	// empty is the groups' nodes that run no workload, upcoming and planned ones included, and filling the
	// upcoming ones that do. All other hosts are busy. Berths finds the real ones by their index.
	empty, filling, berths []*berth
	seats                  []seat
	// start is the state with the upcoming nodes added, and nothing planned or seated.
	start checkpoint
}

func newGrower(in *Input, growth *Growth) *grower {
	return &grower{in: in, trial: fit.NewTrial(in.Cluster), growth: growth}
}

// prepare sets up the trial, and reports whether any pod needs room.
func (g *grower) prepare(pods []*model.Pod) bool {
	g.trial.DropExpendable(g.in.Config.ExpendablePriorityCutoff)
	pods = append(pods, g.vacate()...)
	if g.wanted = len(pods) + len(g.in.Headroom); g.wanted == 0 {
		return false
	}
	g.addPools()
	seen := g.addKnownNodes()
	g.classes = append(classify(g.trial, pods, false), classify(g.trial, g.in.Headroom, true)...)
	g.axes = newAxes(g.classes)
	for _, c := range g.classes {
		c.size = g.axes.vector(c.query.Kind.Requests)
	}
	g.survey()
	g.least = leastOf(g.classes)
	rankClasses(g.classes)
	g.addBerths(g.addUnlaunchedNodes(seen))
	g.awaitScheduler()
	g.ceiling, g.start = g.newCeiling(), g.checkpoint()
	return true
}

// vacate closes the leaving nodes, and lifts from them the pods that will need room elsewhere.
func (g *grower) vacate() []*model.Pod {
	var pods []*model.Pod
	for _, name := range g.in.Leaving {
		host := g.trial.Host(name)
		if host == nil {
			continue
		}
		g.trial.Close(host)
		for _, pod := range slices.Clone(host.Pods) {
			if !pod.IsWorkload() {
				continue
			}
			// Even a pod that does not come back must not keep its replacement out of a zone.
			g.trial.Unplace(pod, host)
			if (pod.Deleted == 0 || needsRoom(pod)) && pod.Traits.Owner.Kind != "" && g.in.Config.serves(pod) {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// origin is what is known of a group's host that the trial does not say.
type origin struct {
	site  *site
	stage stage
	since time.Time
}

// addKnownNodes counts each zone's nodes, and adds the upcoming ones whose zone is settled.
func (g *grower) addKnownNodes() map[*fit.Host]origin {
	origins := map[*fit.Host]origin{}
	for _, p := range g.pools {
		for _, member := range p.Nodes {
			if host := g.trial.Host(member.Name); host != nil {
				g.addMember(p, host, origins)
			}
		}
		for _, u := range p.Upcoming {
			if s := p.siteIn(u.Zone); s != nil {
				origins[g.addUpcoming(s, u)] = origin{s, isUpcoming, u.Since}
			}
		}
	}
	return origins
}

func (g *grower) addMember(p *pool, host *fit.Host, origins map[*fit.Host]origin) {
	if host.Node.Ready && g.in.Now.Sub(host.Node.Since.Time()) < settling {
		g.trial.ReserveDaemons(host)
	}
	g.noteArrival(host)
	zone := ""
	if len(p.sites) > 1 {
		zone = zoneOfNode(host.Node)
	}
	if s := p.siteIn(zone); s != nil {
		if s.standing++; host.Workloads == 0 {
			origins[host] = origin{site: s}
		}
	}
}

// addUnlaunchedNodes adds the other upcoming nodes, in the zones that AWS is expected to choose.
func (g *grower) addUnlaunchedNodes(origins map[*fit.Host]origin) map[*fit.Host]origin {
	for _, p := range g.pools {
		for _, u := range p.Upcoming {
			if len(p.sites) > 0 && p.siteIn(u.Zone) == nil {
				s := p.next()
				origins[g.addUpcoming(s, u)] = origin{s, isUpcoming, u.Since}
			}
		}
	}
	return origins
}

func (g *grower) addUpcoming(s *site, u Upcoming) *fit.Host {
	s.standing++
	if host := g.trial.Host(u.Node); host != nil {
		return g.trial.Replace(host, s.node, s.pool.Template.StaticPods)
	}
	return g.addNode(s)
}

// addBerths makes a berth of each group's node that is empty or upcoming.
func (g *grower) addBerths(origins map[*fit.Host]origin) {
	g.berths = make([]*berth, len(g.trial.Hosts()))
	hosts := slices.SortedFunc(maps.Keys(origins), func(a, b *fit.Host) int { return a.Index - b.Index })
	for _, host := range hosts {
		o := origins[host]
		b := g.newBerth(host, o.site, o.stage)
		if b.since, g.berths[host.Index] = o.since, b; b.empty {
			g.empty = append(g.empty, b)
		} else {
			g.filling = append(g.filling, b)
		}
	}
}

// reseat starts afresh, with the nodes that the plan has bought.
func (g *grower) reseat(manners ...manner) {
	g.rewind(g.start)
	g.empty = slices.DeleteFunc(g.empty, func(b *berth) bool { return b.stage == isPlanned })
	for _, s := range g.sites {
		for range s.bought {
			g.addPlanned(s)
		}
	}
	g.arrangeEmpty()
	g.seatBest(manners...)
}

func (g *grower) addPlanned(s *site) {
	g.empty = append(g.empty, g.newBerth(g.addNode(s), s, isPlanned))
}

// extend buys nodes until so many pods have seats, leaving the seated ones where they are, and reports
// whether it seated any. Should a proposal seat none, it tries the one that cannot be mistaken: a
// node for one pod of each class, at a site where that pod is known to fit.
func (g *grower) extend(seats int) bool {
	before := len(g.seats)
	for cautious := false; len(g.seats) < seats && g.rounds < maxRounds; g.rounds++ {
		seated := len(g.seats)
		if g.purchase(cautious) {
			g.arrangeEmpty()
			g.seatBest(tightly, evenly)
			g.dropUnused()
		}
		if cautious && len(g.seats) == seated {
			break
		}
		cautious = len(g.seats) == seated
	}
	return len(g.seats) > before
}

// dropUnused takes out of the plan the nodes on which nothing is seated.
func (g *grower) dropUnused() {
	used := make([]int, len(g.sites))
	for _, b := range g.empty {
		if b.stage == isPlanned && b.seats > 0 {
			used[b.site.index]++
		}
	}
	for _, p := range g.pools {
		p.trim(func(s *site) int { return used[s.index] })
	}
	g.ceiling.recount()
	g.empty = slices.DeleteFunc(g.empty, func(b *berth) bool {
		if b.stage != isPlanned || b.seats > 0 {
			return false
		}
		if used[b.site.index]++; used[b.site.index] <= b.site.bought {
			return false // AWS launches it on the way to another zone
		}
		g.trial.Remove(b.host)
		return true
	})
}

// purchase adds the nodes that the optimiser proposes, and reports whether there were any.
func (g *grower) purchase(cautious bool) bool {
	m := g.newMarket(cautious)
	if len(m.items) == 0 {
		return false
	}
	steps := pack.Steps >> min(2*g.rounds, 6)
	packing := m.solve(steps)
	// Where a limit leaves pods out, the highest priority is served alone. The rest have the next round.
	if (packing.Left > 0 || !m.affords(packing)) && m.keepTopRank() {
		packing = m.solve(steps)
	}
	before := g.ceiling.bought
	g.distribute(packing.Bins)
	return g.ceiling.bought > before
}
