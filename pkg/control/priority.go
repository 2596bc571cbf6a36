package control

import (
	"fmt"
	"slices"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

// checkPriorities warns of the groups that the priority expander leaves out, which is how a mistyped pattern shows.
func (c *Controller) checkPriorities() {
	var unnamed []string
	for _, g := range c.groups {
		if len(c.priorities) > 0 && !slices.ContainsFunc(c.priorities, func(tier plan.PriorityTier) bool { return tier.Names(g.name) }) {
			unnamed = append(unnamed, g.name)
		}
	}
	message := ""
	if len(unnamed) > 0 {
		message = fmt.Sprintf("no pattern matches %s, such as %s; they serve only the pods that no matched group can", model.Count(len(unnamed), "group"), unnamed[0])
	}
	c.warn("priorities", "priority expander", message)
}
