package control

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

const (
	// savingEvery spaces the searches whose only use is to show what consolidation would save.
	savingEvery = 5 * time.Minute
	// retireStall is how long retiring nodes may stand still before the swap is given up.
	retireStall = 2 * time.Minute
	// maxSwapDoublings bounds the wait after swaps that were in vain.
	maxSwapDoublings = 7
)

// swapping is the one replacement of nodes by cheaper ones that may be under way. It is not stored:
// after a restart the new nodes are simply room, and the next search finds what is left to do.
type swapping struct {
	// best is the last search's answer, at that version of the cluster.
	best       *plan.Swap
	searchedAt time.Time
	version    uint64
	// foundAt is since when every search has had an answer. failures counts the last swaps that were in vain.
	foundAt  time.Time
	failures int

	// began is zero unless best is being carried out. retiring is set once its new nodes are usable.
	began    time.Time
	retiring bool
	// left is the old nodes still to go, and spared those given back; movedAt is the last sign of progress.
	left, spared []string
	movedAt      time.Time
}

func (s *swapping) retires(node string) bool { return s.retiring && slices.Contains(s.left, node) }

// spare takes a node whose drain was given up out of the swap.
func (s *swapping) spare(node string) {
	if i := slices.Index(s.left, node); i >= 0 {
		s.left, s.spared = slices.Delete(s.left, i, i+1), append(s.spared, node)
	}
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
	case c.braked():
		c.endSwap("scale-down is on hold", false)
	case !s.retiring:
		c.awaitReplacements()
	default:
		c.retire()
	}
}

// searchSwap begins a swap only on a search made in the same step.
func (c *Controller) searchSwap() {
	s, enabled := &c.swap, c.config.Plan.Consolidation.Enabled && c.acting()
	ripe := func() bool { return enabled && s.best != nil && c.reached(c.swapDueAt()) }
	if c.shrinkage.plannedAt.IsZero() || c.stale() || !c.atRest() || !ripe() && !c.searchDue(enabled) {
		return
	}
	in := c.Input()
	in.Seed += uint64(s.failures) // what failed once is to be tried against other draws
	if s.best == nil {
		s.foundAt = c.now
	}
	s.best, s.searchedAt, s.version = plan.Consolidate(in), c.now, c.version
	c.published.urgent = true
	if ripe() {
		c.beginSwap()
	}
}

// searchDue looks again at an unchanged cluster only with consolidation on: prices move, and nodes come of age.
func (c *Controller) searchDue(enabled bool) bool {
	s, unneeded := &c.swap, c.config.Plan.Removal.UnneededTime
	changed, every := s.version != c.version, savingEvery
	switch {
	case enabled && changed:
		every = unneeded / 10
	case enabled:
		every = min(unneeded, savingEvery)
	case !changed:
		return false
	}
	return c.reached(s.searchedAt.Add(max(every, c.config.ScanInterval)))
}

// swapDueAt makes a saving last for as long as a node must be unneeded, so that a dip in load moves no pods.
func (c *Controller) swapDueAt() time.Time {
	s, due := &c.swap, c.now
	for _, node := range s.best.Remove {
		if g := c.census.places[node].group; g != nil {
			cooldown, _ := c.cooldown(g)
			due = later(due, later(cooldown, s.foundAt.Add(g.removal.UnneededTime<<min(s.failures, maxSwapDoublings))))
		}
	}
	return c.config.Plan.Consolidation.Opens(due)
}

// atRest reports whether no node is coming or going.
func (c *Controller) atRest() bool {
	return len(c.drains)+len(c.census.leaving) == 0 && !c.pace.open() &&
		!slices.ContainsFunc(c.groups, func(g *group) bool { return g.want != nil || len(g.upcoming) > 0 })
}

func (c *Controller) beginSwap() {
	s := &c.swap
	s.began, s.left = c.now, slices.Clone(s.best.Remove)
	added := []string{"no new node"}
	for i, add := range s.best.Add {
		c.byName[add.Group].extra = add.Nodes
		added = append(added[:i], model.Count(add.Nodes, "node")+" of group "+add.Group)
	}
	c.report(Decision{Kind: SwapStarted, Nodes: len(s.left), Message: fmt.Sprintf("Replacing %s (%s) by %s, to save %.3f an hour.",
		model.Count(len(s.left), "node"), strings.Join(s.left, ", "), strings.Join(added, " and "), s.best.Saving)})
	c.stepAgain()
}

// braked reports whether a node that is still to go has been put out of reach, as by a pause.
func (c *Controller) braked() bool {
	return slices.ContainsFunc(c.swap.left, func(node string) bool {
		g := c.census.places[node].group
		return g != nil && g.frozen != nil
	})
}

// awaitReplacements lets no old node drain until every new one is usable.
func (c *Controller) awaitReplacements() {
	s, waiting := &c.swap, false
	for _, add := range s.best.Add {
		g := c.byName[add.Group]
		if g == nil || g.closed != nil || g.extra > 0 && c.reached(s.began.Add(retireStall)) {
			c.endSwap("group "+add.Group+" did not give its nodes", true)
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
	// An unneeded node is only waiting for a budget; for any other, the next plans will say the same.
	patience := min(2*c.config.ScanInterval, retireStall)
	if slices.ContainsFunc(s.left, func(node string) bool { return c.shrinkage.unneeded[node] != nil }) {
		patience = retireStall
	}
	switch {
	case len(s.left)+len(s.spared) == 0:
		c.endSwap("it is complete", false)
	case len(s.left) == 0 || c.reached(s.movedAt.Add(patience)):
		c.endSwap(strings.Join(slices.Concat(s.spared, s.left), ", ")+" could not be emptied", len(s.best.Add) > 0 || len(s.spared) > 0)
	}
}

// endSwap is told whether the swap spent money or moved pods in vain.
func (c *Controller) endSwap(why string, inVain bool) {
	for _, g := range c.groups {
		g.extra = 0
	}
	failures := 0
	if inVain {
		failures = c.swap.failures + 1
	}
	c.swap = swapping{failures: failures}
	c.shrinkage.urgent = true
	c.report(Decision{Kind: SwapEnded, Message: "The replacement of nodes has ended: " + why + "."})
}
