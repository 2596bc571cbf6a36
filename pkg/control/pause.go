package control

import (
	"slices"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

// Pause is a brake set by an operator.
type Pause struct {
	// Group is empty for all groups.
	Group string `json:"group,omitempty"`
	// All stops scale-up as well as scale-down.
	All   bool      `json:"all,omitempty"`
	Since time.Time `json:"since"`
	// Until is zero for a pause that lasts until it is lifted.
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason,omitempty"`
}

func (c *Controller) setPauses(pauses []Pause) {
	c.pauses = slices.Clone(pauses)
	c.replan()
}

func (c *Controller) expirePauses() {
	over := func(p Pause) bool { return !p.Until.IsZero() && c.reached(p.Until) }
	if slices.ContainsFunc(c.pauses, over) {
		c.setPauses(slices.DeleteFunc(slices.Clone(c.pauses), over)) // views share the old slice
	}
}

// paused returns the brake on the group's growth, or on its removals, if there is one.
func (c *Controller) paused(g *group, growth bool) *plan.Hold {
	for _, p := range c.pauses {
		if (p.Group == "" || p.Group == g.name) && (p.All || !growth) {
			detail := "an operator paused it"
			if p.Reason != "" {
				detail += " (" + p.Reason + ")"
			}
			return &plan.Hold{Code: plan.Paused, Until: p.Until, Detail: detail}
		}
	}
	return nil
}
