package control

import (
	"fmt"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/nodetemplate"
)

func (n *Counts) count(node *model.Node, state NodeState) {
	if node.Disowned {
		state = NodeBeingDeleted
	}
	switch state {
	case NodeReady:
		n.Ready++
	case NodeNotStarted:
		n.NotStarted++
	case NodeSuspended:
		n.Suspended++
	case NodeBeingDeleted:
		n.BeingDeleted++
	case NodeUnready:
		n.Unready++
		if nodetemplate.LacksGPU(node) {
			n.ResourceUnready++
		}
	}
}

func (n *Counts) add(other Counts) {
	n.Ready += other.Ready
	n.NotStarted += other.NotStarted
	n.Unready += other.Unready
	n.Suspended += other.Suspended
	n.BeingDeleted += other.BeingDeleted
	n.ResourceUnready += other.ResourceUnready
	n.Unregistered += other.Unregistered
	n.LongUnregistered += other.LongUnregistered
}

func (n *Counts) registered() int {
	return n.Ready + n.NotStarted + n.Unready + n.Suspended + n.BeingDeleted
}

func (c *Controller) mostlyBroken(broken, all int) bool {
	return broken > c.config.OKUnreadyCount && float64(broken) > c.config.MaxUnreadyPercent/100*float64(all)
}

// checkHealth applies the gate: when most nodes are unready, the cause is unlikely to be the nodes,
// and neither buying nor removing them helps.
func (c *Controller) checkHealth(wasHealthy bool) {
	for _, g := range c.groups {
		n := &g.counts
		g.healthy = !c.mostlyBroken(n.Unready+n.LongUnregistered, n.registered()+n.Unregistered+n.LongUnregistered)
	}
	n := &c.census.managed
	c.census.healthy = !c.mostlyBroken(n.Unready, n.registered())
	if wasHealthy && !c.census.healthy {
		c.report(Decision{Kind: ClusterUnhealthy, Nodes: n.Unready, Message: "All scaling has stopped: " + c.unreadyShare() + "."})
	}
}

func (c *Controller) unreadyShare() string {
	n := &c.census.managed
	return fmt.Sprintf("%d of %d managed nodes are unready, more than --ok-total-unready-count and --max-total-unready-percentage allow", n.Unready, n.registered())
}
