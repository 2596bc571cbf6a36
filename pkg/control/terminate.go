package control

import (
	"fmt"
	"slices"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// terminateDrained ends the instance of one emptied node of the group.
func (c *Controller) terminateDrained(g *group) bool {
	for _, d := range c.drains {
		if d.group != g || d.phase != terminating {
			continue
		}
		if c.now.Sub(d.entered) > registryLasts {
			c.enter(d, verifying) // what was verified is too long ago
			c.stepAgain()
			continue
		}
		in, active := g.instance(d.node.Instance)
		if !active || !c.mayTerminate(g, in) {
			continue
		}
		if !c.recheck(d) {
			if d.phase == restoring {
				c.stepAgain()
			}
			continue
		}
		c.terminate(g, in, false, func(requestID string) { c.removed(d, requestID) }, func(f *model.Failure) { c.notRemoved(d, f) })
		d.sent = g.write
		return true
	}
	return false
}

func (c *Controller) removed(d *drain, requestID string) {
	d.group.removedAt = c.now
	c.endDrain(d)
	c.reportDrain(d, Decision{Kind: Removed, Nodes: 1, RequestID: requestID, Message: fmt.Sprintf("Removed node %s of group %s (%s) and terminated instance %s, after moving %s.",
		d.node.Name, d.group.name, d.reason, d.node.Instance, model.Count(len(d.moved), "pod"))})
}

func (c *Controller) notRemoved(d *drain, f *model.Failure) {
	if f.Class == model.Gone {
		// Something else ended it first. Whether that lowered desired capacity, the next read tells.
		d.group.Ledger.terminated(d.node.Instance, c.now)
		c.resize(d.group)
		c.removed(d, "")
	} else if slices.Contains(c.drains, d) {
		c.failDrain(d, "AWS refused to terminate its instance", f)
	}
}
