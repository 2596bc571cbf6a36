package control

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

// shortage is what one group's failed launch shows about others. Empty fields match everything.
type shortage struct {
	group string
	cause model.LaunchCause
	until time.Time
	spot  bool
	// instanceType and zone name a pool without capacity.
	instanceType, zone string
	// quota names a vCPU quota that has no room for an instance of this size.
	quota string
	vCPUs int
	// subnets are out of addresses.
	subnets []string
}

// shareShortage records only what the failure proves. Where a group has several types or zones and
// AWS's message does not say which failed, it proves nothing about the others.
func (c *Controller) shareShortage(g *group) {
	d, failure := g.definition.value, g.Failure
	if d == nil || failure == nil || len(d.Types) == 0 || !c.now.Before(g.Backoff.Until) {
		return
	}
	// A shortage is second-hand, so it lasts no longer than a first backoff.
	s := shortage{group: g.name, cause: failure.Cause, spot: d.Spot && (d.OnDemandPercent == 0 || failure.Spot), until: g.Backoff.Until.Add(min(c.config.InitialBackoff-g.Backoff.Length, 0))}
	failed := slices.IndexFunc(d.Types, func(t model.LaunchType) bool { return t.Name == failure.Type || len(d.Types) == 1 })
	s.zone = failure.Zone
	if len(g.read.Zones) == 1 {
		s.zone = g.read.Zones[0]
	}
	switch {
	case failure.Cause == model.NoCapacity && failed >= 0 && s.zone != "":
		s.instanceType = d.Types[failed].Name
	case failure.Cause == model.OverQuota && failed >= 0:
		s.quota, s.vCPUs = quotaOf(d.Types[failed].Name), d.Types[failed].VCPU
	case failure.Cause == model.SubnetFull && failure.Subnet != "":
		s.subnets = []string{failure.Subnet}
	case failure.Cause == model.SubnetFull && len(g.read.Subnets) == 1:
		s.subnets = g.read.Subnets
	default:
		return
	}
	c.shortages = append(slices.DeleteFunc(c.shortages, func(old shortage) bool { return !c.now.Before(old.until) }), s)
}

// sharedShortage returns a hold if other groups' failures cover everything that this one could launch.
func (c *Controller) sharedShortage(g *group) *plan.Hold {
	d := g.definition.value
	if len(c.shortages) == 0 || d == nil {
		return nil
	}
	var soonest *shortage
	for _, t := range d.Types {
		for _, zone := range g.read.Zones {
			i := slices.IndexFunc(c.shortages, func(s shortage) bool { return c.now.Before(s.until) && s.covers(g, t, zone) })
			if i < 0 {
				return nil
			}
			if soonest == nil || c.shortages[i].until.Before(soonest.until) {
				soonest = &c.shortages[i]
			}
		}
	}
	if soonest == nil {
		return nil
	}
	return &plan.Hold{Code: plan.SharedShortage, Until: soonest.until, Detail: fmt.Sprintf("it shares the %s shortage that group %s ran into", soonest.cause, soonest.group)}
}

func (s shortage) covers(g *group, t model.LaunchType, zone string) bool {
	switch s.cause {
	case model.SubnetFull:
		return slices.Equal(s.subnets, g.read.Subnets)
	case model.OverQuota:
		return s.spot == g.definition.value.Spot && s.quota == quotaOf(t.Name) && t.VCPU >= s.vCPUs
	default:
		return s.spot == g.definition.value.Spot && s.instanceType == t.Name && s.zone == zone
	}
}

// quotaOf names the EC2 vCPU quota that a type counts against: one for the standard families, one
// for G and VT, and one for each other family.
func quotaOf(instanceType string) string {
	family := instanceType
	if i := strings.IndexAny(instanceType, "0123456789-."); i >= 0 {
		family = instanceType[:i]
	}
	switch family {
	case "a", "c", "d", "h", "i", "im", "is", "m", "r", "t", "z":
		return "standard"
	case "gr", "vt":
		return "g"
	}
	return family
}
