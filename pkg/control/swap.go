package control

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

const (
	// savingEvery spaces the searches whose only use is to show what consolidation would save.
	savingEvery = 5 * time.Minute
	// retireStall is how long retiring nodes may stand still before the swap is given up.
	retireStall = 2 * time.Minute
)

// swapping is the one replacement of nodes by cheaper ones that may be under way. It is not stored:
// after a restart the new nodes are simply room, and the next search finds what is left to do.
type swapping struct {
	// best is the last search's answer, at that version of the cluster.
	best       *plan.Swap
	searchedAt time.Time
	version    uint64

	// began is zero unless best is being carried out. retiring is set once its new nodes are usable.
	began    time.Time
	retiring bool
	// left is the old nodes still to go; movedAt is the last sign of progress.
	left    []string
	movedAt time.Time
}

func (s *swapping) retires(node string) bool { return s.retiring && slices.Contains(s.left, node) }

// spare takes a node whose drain was given up out of the swap.
func (s *swapping) spare(node string) {
	s.left = slices.DeleteFunc(s.left, func(name string) bool { return name == node })
}

// reserved reports whether the node was bought for the swap.
func (c *Controller) reserved(g *group, node string) bool {
	s := &c.swap
	return !s.began.IsZero() && !c.sightingOf(node).First.Before(s.began) &&
		slices.ContainsFunc(s.best.Add, func(add plan.Increase) bool { return add.Group == g.name })
}

func (c *Controller) advanceSwap() {
	s := &c.swap
	switch {
	case s.began.IsZero():
		c.searchSwap()
	case !s.retiring:
		c.awaitReplacements()
	default:
		c.retire()
	}
}

func (c *Controller) searchSwap() {
	s, enabled := &c.swap, c.config.Plan.Consolidation.Enabled && c.acting()
	every := savingEvery
	if enabled {
		every = c.config.ScanInterval
	}
	unchanged := s.version == c.version && (!enabled || s.best == nil && c.now.Sub(s.searchedAt) < savingEvery)
	if unchanged || c.shrinkage.plannedAt.IsZero() || c.stale() || !c.reached(s.searchedAt.Add(every)) || !c.atRest() {
		return
	}
	s.best, s.searchedAt, s.version = plan.Consolidate(c.Input()), c.now, c.version
	c.published.urgent = true
	if enabled && s.best != nil && len(c.shrinkage.order) == 0 && !slices.ContainsFunc(s.best.Remove, c.coolingDown) {
		c.beginSwap()
	}
}

// atRest reports whether no node is coming or going.
func (c *Controller) atRest() bool {
	return len(c.drains)+len(c.census.leaving) == 0 && !c.pace.open() &&
		!slices.ContainsFunc(c.groups, func(g *group) bool { return g.want != nil || len(g.upcoming) > 0 })
}

func (c *Controller) coolingDown(node string) bool {
	until, _ := c.cooldown(c.census.places[node].group)
	return c.now.Before(until)
}

func (c *Controller) beginSwap() {
	s := &c.swap
	s.began, s.left = c.now, slices.Clone(s.best.Remove)
	added := []string{"no new node"}
	for i, add := range s.best.Add {
		c.byName[add.Group].extra = add.Nodes
		added = append(added[:i], count(add.Nodes, "node")+" of group "+add.Group)
	}
	c.report(Decision{Kind: SwapStarted, Nodes: len(s.left), Message: fmt.Sprintf("Replacing %s (%s) by %s, to save %.3f an hour.",
		count(len(s.left), "node"), strings.Join(s.left, ", "), strings.Join(added, " and "), s.best.Saving)})
	c.stepAgain()
}

// awaitReplacements lets no old node drain until every new one is usable.
func (c *Controller) awaitReplacements() {
	s, waiting := &c.swap, false
	for _, add := range s.best.Add {
		g := c.byName[add.Group]
		if g == nil || g.closed != nil {
			c.endSwap("group " + add.Group + " gave no node")
			return
		}
		waiting = waiting || g.extra > 0 || len(g.upcoming) > 0
	}
	if !waiting {
		s.retiring, s.movedAt, c.shrinkage.urgent = true, c.now, true
	}
}

func (c *Controller) retire() {
	s := &c.swap
	s.left = slices.DeleteFunc(s.left, func(node string) bool { return c.census.places[node].instance.ID == "" })
	if len(c.drains) > 0 {
		s.movedAt = c.now
	}
	if len(s.left) == 0 {
		c.endSwap("it is complete")
	} else if c.reached(s.movedAt.Add(retireStall)) {
		c.endSwap(strings.Join(s.left, ", ") + " can no longer be emptied")
	}
}

func (c *Controller) endSwap(why string) {
	for _, g := range c.groups {
		g.extra = 0
	}
	c.swap = swapping{searchedAt: c.now}
	c.shrinkage.urgent = true
	c.report(Decision{Kind: SwapEnded, Message: "The replacement of nodes has ended: " + why + "."})
}
