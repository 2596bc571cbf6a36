package plan

import (
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/fit"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// bindingTime is how long the scheduler is given to fill a node that has become ready. It covers the
// longest backoff of a refused pod, which is ten seconds.
const bindingTime = 15 * time.Second

// noteArrival remembers a group's node if it became ready a moment ago.
func (g *grower) noteArrival(host *fit.Host) {
	if node := host.Node; node.Ready && g.in.Now.Sub(node.Since.Time()) < bindingTime {
		g.arrivals = append(g.arrivals, host)
	}
}

// awaitScheduler marks the classes for which nothing may be bought while the scheduler fills new nodes.
//
// Whether the pods of a half-filled fleet can all still find a place is a puzzle that the seating may
// get wrong, and that the scheduler is about to settle. So the pods that have been waiting for these
// nodes wait on until none of them fits one, which takes moments, or until the time is up. What is
// stranded is then bought for at once, which also packs better than buying for it pod by pod.
func (g *grower) awaitScheduler() {
	filling := false
	for _, c := range g.classes {
		var newest model.Instant
		for _, pod := range c.pods {
			newest = max(newest, pod.Created)
		}
		if c.headroom || c.pods[len(c.pods)-1].Node != "" {
			continue // the scheduler has not seen them
		}
		for _, host := range g.arrivals {
			if newest < host.Node.Created && c.query.Admits(host) {
				c.overdue, filling = true, filling || c.query.Fits(host)
				g.bindingEnds = max(g.bindingEnds, host.Node.Since+model.Instant(bindingTime.Seconds()))
			}
		}
	}
	for _, c := range g.classes {
		c.awaiting = c.overdue && filling
	}
}

// reportAwaiting records the pods without a seat that wait for the scheduler.
func (g *grower) reportAwaiting() {
	for _, c := range g.classes {
		if !c.awaiting || c.left() == 0 {
			continue
		}
		until := g.bindingEnds.Time()
		g.growth.wakeAt(until)
		g.growth.Needs = append(g.growth.Needs, Need{
			Pods: c.pods[c.seated:], Outcome: Delayed, Until: until,
			Detail: "the scheduler is filling new nodes, and may yet find it a place",
			Remedy: "nothing: it gets a node as soon as those are full",
		})
	}
}
