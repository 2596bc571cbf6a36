package control

import (
	"fmt"
	"slices"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// promise is nodes bought for certain pods. It is followed until the pods are bound, so that a group
// whose real node turns out not to suit them is not asked for the same again and again.
type promise struct {
	group *group
	// plan is when the plan behind it was made, which promises made together share.
	plan, made, since time.Time
	// demand is what that plan found.
	demand map[uint64]demand
	// awaited counts the nodes still to come.
	awaited int
	arrived []string
	// arrivedAt is when the last of them did.
	arrivedAt time.Time
	// reserve is the headroom pods, which do not exist and so are never bound.
	pods, reserve []*model.Pod
	// unproven has a pod of each kind that no arrived node is known to suit.
	unproven []*model.Pod
	// news is set when a node has arrived or been given up since the last look.
	news bool
	// struck is the kinds held against the group, in case the scheduler proves that wrong.
	struck    []uint64
	checkedAt time.Time
}

func (c *Controller) promise(r request, nodes int, since time.Time) {
	pods, reserve := r.increase.Pods, r.plan.reserve(r.g.name)
	c.promises = append(c.promises, &promise{
		group: r.g, plan: r.plan.at, made: r.g.AskedAt, since: since, demand: r.plan.demand, awaited: nodes,
		pods: pods, reserve: reserve, unproven: oneOfEachKind(slices.Concat(pods, reserve)),
	})
}

func oneOfEachKind(pods []*model.Pod) (samples []*model.Pod) {
	kinds := map[uint64]bool{}
	for _, pod := range pods {
		if !kinds[pod.Kind.Hash] {
			kinds[pod.Kind.Hash] = true
			samples = append(samples, pod)
		}
	}
	return samples
}

// arrived credits a node that has become usable to the group's oldest open promise.
func (c *Controller) arrived(g *group, node *model.Node) {
	for _, p := range c.promises {
		if p.group == g && p.awaited > 0 && node.Created.Time().After(p.made.Add(-readLag)) {
			p.awaited, p.arrived, p.arrivedAt, p.news = p.awaited-1, append(p.arrived, node.Name), c.now, true
			return
		}
	}
}

// breakPromises gives up the newest nodes promised of a group whose launches failed. That says
// nothing of whether its node would have suited the pods.
func (c *Controller) breakPromises(g *group, nodes int) {
	for _, p := range slices.Backward(c.promises) {
		if lost := min(p.awaited, nodes); p.group == g && lost > 0 {
			p.awaited, p.unproven, nodes = p.awaited-lost, nil, nodes-lost
		}
	}
	c.promises = slices.DeleteFunc(c.promises, func(p *promise) bool { return p.awaited+len(p.arrived) == 0 })
}

func (c *Controller) settlePromises() {
	for _, p := range c.promises {
		if len(p.unproven) > 0 && (p.news || p.awaited == 0) {
			c.judge(p)
		}
	}
	c.promises = slices.DeleteFunc(c.promises, func(p *promise) bool {
		return len(p.arrived) > 0 && (len(p.reserve) == 0 || len(p.unproven) == 0) && c.served(p) || c.now.Sub(p.made) > c.config.MaxProvisionTime+2*c.config.MaxStartupTime
	})
	c.takeCensus()
}

func (c *Controller) progress(p *promise, counts func(*model.Pod) bool) (waiting, bound int) {
	for _, pod := range p.pods {
		switch now := c.cluster.Pod(pod.PodKey); {
		case pod.Node != "" || !counts(pod) || now == nil || now.UID != pod.UID:
		case now.Node == "":
			waiting++
		default:
			bound++
		}
	}
	return waiting, bound
}

// served reports whether none of the promise's pods waits any longer.
func (c *Controller) served(p *promise) bool {
	if !c.reached(p.checkedAt.Add(time.Second)) {
		return false
	}
	p.checkedAt = c.now
	p.struck = slices.DeleteFunc(p.struck, func(kind uint64) bool {
		_, bound := c.progress(p, func(pod *model.Pod) bool { return pod.Kind.Hash == kind })
		if bound > 0 {
			c.pardon(p, kind)
		}
		return bound > 0
	})
	waiting, bound := c.progress(p, func(*model.Pod) bool { return true })
	if waiting == 0 && bound > 0 {
		c.report(Decision{Kind: PodsServed, Group: p.group.name, Pods: p.pods, Nodes: len(p.arrived), Since: p.since,
			Message: fmt.Sprintf("%s for which group %s grew found a node, %s after the first was refused.", model.Count(bound, "pod"), p.group.name, c.now.Sub(p.since).Round(time.Second))})
	}
	return waiting == 0
}
