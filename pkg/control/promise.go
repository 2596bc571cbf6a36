package control

import (
	"fmt"
	"slices"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/fit"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

// maxVainAttempts is the deliveries in vain after which the next is the last. One is usual: the
// scheduler may fill a node with other pods than the plan did.
const maxVainAttempts = 2

// promise is nodes bought for certain pods. It is followed until the pods are bound, so that a group
// whose real node turns out not to suit them is not asked for the same again and again.
type promise struct {
	group *group
	// plan is when the plan behind it was made, which promises made together share.
	plan, made, since time.Time
	// awaited counts the nodes still to come.
	awaited int
	arrived []string
	pods    []*model.Pod
	// unproven has a pod of each kind that no arrived node is known to suit.
	unproven []*model.Pod
	// news is set when a node has arrived or been given up since the last look.
	news bool
	// struck is the kinds held against the group, in case the scheduler proves that wrong.
	struck    []uint64
	checkedAt time.Time
}

func (c *Controller) promise(g *group, nodes int, pods []*model.Pod, since time.Time) {
	p := &promise{group: g, plan: c.pace.plannedAt, made: g.AskedAt, since: since, awaited: nodes, pods: pods}
	kinds := map[uint64]bool{}
	for _, pod := range pods {
		if !kinds[pod.Kind.Hash] {
			kinds[pod.Kind.Hash] = true
			p.unproven = append(p.unproven, pod)
		}
	}
	c.promises = append(c.promises, p)
	for _, pod := range p.unproven {
		if c.vainAttempts(g, pod.Kind.Hash) >= maxVainAttempts {
			c.strike(p, pod, false)
		}
	}
}

// vainAttempts counts the group's deliveries for a kind of pod after which none of the pods ran. This
// catches what no single node shows, such as AWS choosing the wrong zone for a pod that must spread.
func (c *Controller) vainAttempts(g *group, kind uint64) (attempts int) {
	for _, p := range c.promises {
		if p.group == g && p.awaited == 0 && c.waits(p, kind) {
			attempts++
		}
	}
	return attempts
}

// arrived credits a node that has become usable to the group's oldest open promise.
func (c *Controller) arrived(g *group, node *model.Node) {
	for _, p := range c.promises {
		if p.group == g && p.awaited > 0 && node.Created.Time().After(p.made.Add(-readLag)) {
			p.awaited, p.arrived, p.news = p.awaited-1, append(p.arrived, node.Name), true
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
		return len(p.arrived) > 0 && c.served(p) || c.now.Sub(p.made) > c.config.MaxProvisionTime+2*c.config.MaxStartupTime
	})
	c.takeCensus()
}

// judge looks at what has arrived. Where every node of the group is alike and the pod depends on no
// other, one node tells. Otherwise the verdict waits for all that the same plan bought: AWS picks the
// zones, and pods that must spread need the other groups' nodes too.
func (c *Controller) judge(p *promise) {
	complete := !slices.ContainsFunc(c.promises, func(other *promise) bool { return other.plan.Equal(p.plan) && other.awaited > 0 })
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
			if c.waits(p, pod.Kind.Hash) {
				c.strike(p, pod, !modelled)
			}
			return true
		}
		return false
	})
}

// waits reports whether no promised pod of the kind has been bound, and some still waits.
func (c *Controller) waits(p *promise, kind uint64) bool {
	waiting, bound := c.progress(p, func(pod *model.Pod) bool { return pod.Kind.Hash == kind })
	return waiting > 0 && bound == 0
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

// strike backs the group off for the pod's kind. A pod whose needs are not modelled cannot be judged
// at all, so its one attempt counts for every group.
func (c *Controller) strike(p *promise, pod *model.Pod, unmodelled bool) {
	kind, groups := pod.Kind.Hash, []*group{p.group}
	if unmodelled {
		groups = c.groups
	}
	for _, g := range groups {
		if g.Unhelpful == nil {
			g.Unhelpful = map[uint64]backoff{}
		}
		b := g.Unhelpful[kind]
		if b.extend(c.now, &c.config); unmodelled {
			b = backoff{Until: c.now.Add(c.config.BackoffReset), Length: c.config.BackoffReset}
		}
		g.Unhelpful[kind] = b
		c.invalidate(g)
	}
	p.struck = append(p.struck, kind)
	if !unmodelled {
		c.report(Decision{Kind: Warned, Object: "group " + p.group.name, Group: p.group.name, Message: fmt.Sprintf(
			"What group %s delivered for pod %s could not run it, so the group is not asked again for such pods for %s. Compare its newest node, and that node's zone, with its template (autoscaler status).",
			p.group.name, pod.PodKey, p.group.Unhelpful[kind].Length)})
	}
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
			Message: fmt.Sprintf("%s for which group %s grew found a node, %s after the first was refused.", count(bound, "pod"), p.group.name, c.now.Sub(p.since).Round(time.Second))})
	}
	return waiting == 0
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
