package control

import (
	"cmp"
	"fmt"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

// closed is why the group may not grow, if it may not.
func (c *Controller) closed(g *group) *plan.Hold {
	hold := cmp.Or(c.paused(g, true), c.unfit(g), c.backedOff(g), c.sharedShortage(g))
	if hold != nil && !hold.Until.IsZero() {
		c.recountAt(hold.Until)
	}
	for kind, b := range g.Unhelpful {
		if !c.before(b.Until) && b.forgotten(c.now, &c.config) {
			delete(g.Unhelpful, kind)
		}
	}
	return hold
}

func (c *Controller) unfit(g *group) *plan.Hold {
	switch {
	case g.template == nil:
		return &plan.Hold{Code: plan.UnknownNode, Detail: cmp.Or(g.unknown, "what it launches has not been read yet")}
	case !c.census.healthy:
		return &plan.Hold{Code: plan.Unhealthy, Detail: c.unreadyShare()}
	case !c.config.ScaleUpFromZero && c.census.all.Ready == 0:
		return &plan.Hold{Code: plan.Disabled, Detail: "the cluster has no ready node, and --scale-up-from-zero is false"}
	case !g.healthy:
		return &plan.Hold{Code: plan.Unhealthy, Detail: fmt.Sprintf("%d of its instances are unready or never registered", g.counts.Unready+g.counts.LongUnregistered)}
	case g.read.LaunchSuspended:
		return &plan.Hold{Code: plan.LaunchSuspended, Detail: "its Launch process is suspended"}
	}
	return nil
}

func (c *Controller) backedOff(g *group) *plan.Hold {
	if !c.now.Before(g.Backoff.Until) || g.Failure == nil {
		return nil
	}
	return &plan.Hold{Code: plan.BackedOff, Until: g.Backoff.Until, Detail: fmt.Sprintf("its last launch failed (%s): %s", g.Failure.Cause, g.Failure.Message)}
}

// frozen is why none of the group's nodes may be found unneeded, if none may.
func (c *Controller) frozen(g *group) *plan.Hold {
	switch {
	case !c.config.ScaleDown:
		return &plan.Hold{Code: plan.Disabled, Detail: "--scale-down-enabled is false"}
	case !c.census.healthy:
		return &plan.Hold{Code: plan.Unhealthy, Detail: c.unreadyShare()}
	case g.definition.value != nil && g.definition.value.Updating:
		return &plan.Hold{Code: plan.Updating, Detail: "a managed update or instance refresh is replacing its nodes"}
	}
	return c.paused(g, false)
}

// cooldown is when the delays on removing the group's nodes end, and the flag that sets the last.
// With no group, it covers the delays that hold for the whole cluster.
func (c *Controller) cooldown(only *group) (until time.Time, flag string) {
	consider := func(since time.Time, delay time.Duration, name string) {
		if end := since.Add(delay); !since.IsZero() && end.After(until) {
			until, flag = end, name
		}
	}
	groups := c.groups
	if c.config.DelayPerGroup {
		groups = []*group{only}
	}
	for _, g := range groups {
		if g != nil {
			consider(g.AskedAt, c.config.DelayAfterAdd, "--scale-down-delay-after-add")
			consider(g.removedAt, c.config.DelayAfterDelete, "--scale-down-delay-after-delete")
			consider(g.removalFailedAt, c.config.DelayAfterFailure, "--scale-down-delay-after-failure")
		}
	}
	return until, flag
}
