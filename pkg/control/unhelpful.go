package control

import (
	"fmt"
	"slices"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/fit"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

// maxVainDeliveries is how many a group is allowed before its first strike. One is usual: the scheduler
// may fill a node with other pods than the plan did.
const maxVainDeliveries = 3

// peersSettle is how long the scheduler is given with new nodes before a pod that depends on others is
// judged: until those are bound, a spread can bar it from the very node that will take it.
const peersSettle = 15 * time.Second

// judge looks at what has arrived. Where every node of the group is alike and the pod depends on no
// other, one node tells. Otherwise the verdict waits for all that the same plan bought: AWS picks the
// zones, and pods that must spread need the other groups' nodes too.
func (c *Controller) judge(p *promise) {
	complete := !slices.ContainsFunc(c.promises, func(other *promise) bool { return other.plan.Equal(p.plan) && other.awaited > 0 })
	if complete && slices.ContainsFunc(p.unproven, func(pod *model.Pod) bool { return pod.Kind.Peers != nil }) {
		complete = c.reached(p.arrivedAt.Add(peersSettle))
	}
	if !p.news && !complete {
		return
	}
	p.news = false
	in, trial := c.Input(), fit.NewTrial(c.cluster)
	p.unproven = slices.DeleteFunc(p.unproven, func(pod *model.Pod) bool {
		modelled := trial.Query(pod).Unmodelled() == ""
		switch {
		case modelled && slices.ContainsFunc(p.arrived, func(node string) bool { return plan.Helps(in, node, pod) }):
			return true
		case !modelled || complete || len(p.group.read.Zones) == 1 && pod.Kind.Peers == nil:
			if c.waits(p, pod.Kind.Hash) || slices.Contains(p.reserve, pod) {
				c.strike(p, pod, !modelled)
			}
			return true
		}
		return false
	})
}

// waits reports whether some promised pod of the kind still waits, and none like it has been helped.
// The scheduler is free to give the nodes to other pods of the kind than those promised.
func (c *Controller) waits(p *promise, kind uint64) bool {
	ofKind := func(pod *model.Pod) bool { return pod.Kind.Hash == kind }
	waiting, bound := c.progress(p, ofKind)
	return waiting > 0 && bound == 0 && !slices.ContainsFunc(p.arrived, func(node string) bool { return slices.ContainsFunc(c.cluster.PodsOn(node), ofKind) })
}

// exhausted strikes the group, and reports true, if an increase would repeat deliveries that ran none of
// its pods. This catches what no single node shows, such as AWS choosing the wrong zone for a pod that
// must spread.
func (c *Controller) exhausted(increase plan.Increase) (struck bool) {
	g := c.byName[increase.Group]
	if !slices.ContainsFunc(c.promises, func(p *promise) bool { return p.group == g }) {
		return false
	}
	for _, pod := range oneOfEachKind(increase.Pods) {
		kind := pod.Kind.Hash
		var vain []*promise
		for _, p := range c.promises {
			switch {
			case p.group != g:
			case slices.Contains(p.struck, kind):
				vain = nil // those before it have been paid for too
			case (p.awaited == 0 || c.misplaced(p, kind)) && c.waits(p, kind):
				vain = append(vain, p)
			}
		}
		if _, before := g.Unhelpful[kind]; len(vain) >= maxVainDeliveries || before && len(vain) > 0 {
			c.strike(vain[len(vain)-1], pod, false)
			struck = true
		}
	}
	return struck
}

// misplaced reports whether nodes that are still on their way have turned out to cover none of the pods.
// An instance's zone is known long before its node, and a plan that waited for neither would buy again
// every second.
func (c *Controller) misplaced(p *promise, kind uint64) bool {
	then, now := p.demand[kind], c.growth.demand[kind]
	return len(p.group.read.Zones) > 1 && now.pods == then.pods && now.covered <= then.covered
}

// strike backs the group off for the pod's kind. The wait grows longer than that after a failed launch,
// since each attempt costs a real node. A pod whose needs are not modelled cannot be judged at all, so
// its one attempt counts for every group.
func (c *Controller) strike(p *promise, pod *model.Pod, unmodelled bool) {
	kind, groups := pod.Kind.Hash, []*group{p.group}
	news := !c.now.Before(p.group.Unhelpful[kind].Until)
	if unmodelled {
		groups = c.groups
	}
	for _, g := range groups {
		if g.Unhelpful == nil {
			g.Unhelpful = map[uint64]backoff{}
		}
		b := g.Unhelpful[kind]
		if b.extend(c.now, &c.config, max(c.config.MaxBackoff, c.config.BackoffReset)); unmodelled {
			b = backoff{Until: c.now.Add(c.config.BackoffReset), Length: c.config.BackoffReset}
		}
		g.Unhelpful[kind] = b
		c.invalidate(g)
	}
	p.struck = append(p.struck, kind)
	if news && !unmodelled {
		c.report(Decision{Kind: Warned, Object: "group " + p.group.name, Group: p.group.name, Message: fmt.Sprintf(
			"What group %s delivered for pod %s could not run it, so the group is not asked again for such pods for %s. Compare its newest node, and that node's zone, with its template (autoscaler explain group).",
			p.group.name, pod.PodKey, p.group.Unhelpful[kind].Length)})
	}
}

// pardon undoes a strike once the scheduler has shown that the node did help.
func (c *Controller) pardon(p *promise, kind uint64) {
	struck := p.group.Unhelpful[kind]
	for _, g := range c.groups {
		if g.Unhelpful[kind] == struck {
			delete(g.Unhelpful, kind)
		}
	}
	c.replan()
}
