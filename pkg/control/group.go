package control

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/nodetemplate"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

// group is the controller's state of one Auto Scaling group. Sizes are in capacity units.
type group struct {
	name string
	groupMemory

	// read is the last read, begun at sequence readFrom and answered at readAt.
	read     *model.Group
	readFrom uint64
	readAt   time.Time
	// desired and active are read corrected by the ledger; filled is the sum of active's units.
	desired, filled int
	active          []model.Instance // by id
	// reading counts the reads in flight that name the group. readWanted asks for one in this step.
	reading    int
	readWanted bool
	// owedSince is when the group last began to lack instances for its desired capacity.
	owedSince time.Time
	sightings map[string]*sighting

	definition definition
	template   *nodetemplate.Template
	// unknown is why template is nil.
	unknown string
	removal plan.RemovalOptions

	// write is the one write in flight or in doubt. The last one ended at sequence wrote, and at wroteAt.
	write      *groupWrite
	wrote      uint64
	wroteAt    time.Time
	writeRetry retry
	// want is the last plan's increase, until it is written. extra is nodes wanted for a swap.
	want  *plan.Increase
	extra int

	launches   launchWatch
	withdrawal withdrawal
	strayRetry time.Time
	// removedAt and removalFailedAt start the delays on further removals.
	removedAt, removalFailedAt time.Time

	teaching
	groupCensus
}

// sighting is what has been seen of one instance.
type sighting struct {
	First time.Time `json:"first"`
	// Registered stays true when the Node is deleted: pods may still run there, so it is no stray.
	Registered bool `json:"registered,omitempty"`
	// Surplus instances filled a debt, not a need.
	Surplus bool `json:"surplus,omitempty"`
	// Starting is set from a launch that we saw until its node has started. The Node may be much older,
	// if the instance comes from a warm pool.
	Starting bool `json:"starting,omitempty"`
	// Overdue is set once the instance's lateness has been held against the group.
	Overdue bool `json:"overdue,omitempty"`
	// started is set once its node has been usable, or has run out of time to become so.
	// awaited is set if it was counted as on its way before that.
	started, awaited bool
	// nodeless is when its Node was found to be deleted.
	nodeless time.Time
	// own is the part of our request that it filled, which is ours again if it vanishes unregistered.
	own int
	// absent is when reads stopped showing it. It is kept a while, as a lagging read may be the cause.
	absent time.Time
}

// size is the capacity that the group has or is to have.
func (g *group) size() int { return max(g.desired, g.filled) }

// owed is the desired capacity that no instance fills.
func (g *group) owed() int { return max(g.desired-g.filled, 0) }

// coming is the unlaunched capacity that counts as on its way, a raise in flight included.
func (g *group) coming() int { return g.owed() - g.Debt + g.raising() }

func (g *group) rebalances() bool { return len(g.read.Zones) > 1 && !g.read.RebalanceSuspended }

func (g *group) raising() int {
	if g.write == nil {
		return 0
	}
	return g.write.raise
}

// nodes converts capacity units to the nodes that would fill them.
func (g *group) nodes(units int) int { return (units + g.units() - 1) / g.units() }

func (g *group) units() int {
	if g.template == nil {
		return 1
	}
	return max(g.template.Units, 1)
}

func (g *group) instance(id string) (model.Instance, bool) {
	i, found := slices.BinarySearchFunc(g.active, id, func(in model.Instance, id string) int { return strings.Compare(in.ID, id) })
	if !found {
		return model.Instance{}, false
	}
	return g.active[i], true
}

// ending lists the instances that are known to be on their way out.
func (g *group) ending() []string {
	ids := slices.Collect(maps.Keys(g.Ledger.Ended))
	for _, in := range g.read.Instances {
		if _, listed := g.Ledger.Ended[in.ID]; in.State == model.Ending && !listed {
			ids = append(ids, in.ID)
		}
	}
	return ids
}

// applyGroups takes in a read that began at sequence from. Names is empty if it asked for all groups.
func (c *Controller) applyGroups(names []string, groups []*model.Group, from uint64) {
	seen := map[string]bool{}
	for _, read := range groups {
		seen[read.Name] = true
		g := c.byName[read.Name]
		if g == nil {
			g = c.addGroup(read.Name)
		}
		c.applyGroup(g, read, from)
	}
	c.groups = slices.DeleteFunc(c.groups, func(g *group) bool {
		gone := !seen[g.name] && g.outdatedBy(from) && (len(names) == 0 || slices.Contains(names, g.name))
		if gone {
			delete(c.byName, g.name)
			c.forgetWarnings("group " + g.name)
			c.replan()
		}
		return gone
	})
	if len(names) == 0 {
		c.checkPriorities()
	}
}

func (c *Controller) addGroup(name string) *group {
	g := &group{name: name, sightings: map[string]*sighting{}}
	at, _ := slices.BinarySearchFunc(c.groups, name, func(g *group, name string) int { return strings.Compare(g.name, name) })
	c.groups, c.byName[name] = slices.Insert(c.groups, at, g), g
	c.recall(g)
	return g
}

// outdatedBy reports whether a read that began at this sequence is newer than all we know. One that
// overlaps a write of ours may or may not show it, and so says nothing.
func (g *group) outdatedBy(from uint64) bool {
	return from > g.readFrom && from > g.wrote && (g.write == nil || g.write.inDoubt())
}

func (c *Controller) applyGroup(g *group, read *model.Group, from uint64) {
	if !g.outdatedBy(from) {
		return
	}
	before, desired, active, size := g.read, g.desired, g.active, g.size()
	g.read, g.readFrom, g.readAt = read, from, c.now
	c.settleDoubt(g)
	c.resize(g)
	c.warn("read", "group "+g.name, read.Mistake)
	if before == nil || before.Revision != read.Revision || !maps.Equal(before.Tags, read.Tags) {
		c.configure(g)
	} else if g.desired == desired && slices.Equal(g.active, active) && sameLimits(before, read) {
		return
	}
	if before != nil && c.config.DryRun {
		c.observeResize(g, g.desired-desired)
	}
	c.invalidate(g)
	if g.size() > size {
		// Capacity that no plan knew of may serve the pods for which other groups are about to grow.
		c.invalidateAll()
	}
}

func sameLimits(a, b *model.Group) bool {
	return a.Min == b.Min && a.Max == b.Max && a.LaunchSuspended == b.LaunchSuspended && a.RebalanceSuspended == b.RebalanceSuspended
}

// invalidate drops an increase that was planned on an older picture of the group.
func (c *Controller) invalidate(g *group) {
	if g.want != nil {
		g.want, c.pace.urgent = nil, true
	}
	c.replan()
}

func (c *Controller) invalidateAll() {
	for _, g := range c.groups {
		c.invalidate(g)
	}
}

// resize derives the group's sizes from its last read and the ledger.
func (c *Controller) resize(g *group) {
	believed := g.Ledger.Desired
	g.desired = g.Ledger.correct(g.read, c.now)
	g.Own = max(g.Own-max(believed-g.desired, 0), 0) // whoever lowered it took our request back
	known := g.active != nil
	g.active, g.filled = make([]model.Instance, 0, len(g.read.Instances)), 0
	var arrived []model.Instance
	for _, in := range g.read.Instances {
		if _, ended := g.Ledger.Ended[in.ID]; ended || in.State != model.Active {
			continue
		}
		g.active, g.filled = append(g.active, in), g.filled+in.Units
		if g.sightings[in.ID] == nil {
			g.sightings[in.ID] = &sighting{First: c.now, Starting: known}
			arrived = append(arrived, in)
		}
	}
	c.forgetInstances(g)
	c.settleDebt(g, arrived)
	switch {
	case g.owed() == 0:
		g.owedSince = time.Time{}
	case g.owedSince.IsZero():
		g.owedSince = c.now
	}
}

func (c *Controller) forgetInstances(g *group) {
	for id, s := range g.sightings {
		switch _, active := g.instance(id); {
		case active:
			s.absent = time.Time{}
		case s.absent.IsZero():
			s.absent = c.now
			if _, ended := g.Ledger.Ended[id]; !ended && !s.Registered {
				g.Own, s.own = g.Own+s.own, 0
			}
		case c.now.Sub(s.absent) > readLag:
			delete(g.sightings, id)
		}
	}
}

// settleDebt credits new instances to the capacity that was on its way first, and then to the debt.
// They fill our own request before anybody else's, so that we never withdraw another's.
func (c *Controller) settleDebt(g *group, arrived []model.Instance) {
	paid := max(g.Debt-g.owed(), 0)
	g.Debt -= paid
	for _, in := range arrived {
		s := g.sightings[in.ID]
		s.Surplus, s.own = paid > 0, min(in.Units, g.Own)
		paid, g.Own = paid-in.Units, g.Own-s.own
	}
	g.Own = min(g.Own, g.owed())
}
