package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/fit"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// settling is how long after a node became ready its daemons may still be on their way.
const settling = time.Minute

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
