package control

import (
	"reflect"
	"slices"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

// A launch template can move on without the group showing it. Reading every group's on a timer would
// cost calls by the group, so a definition is read again when it is about to matter.
const (
	// definitionLasts is the age past which a definition is read before a write that depends on it.
	definitionLasts = time.Minute
	// unservedEvery applies while the same pods stay without a group that could serve them.
	unservedEvery = 5 * time.Minute
	// pricesEvery keeps the prices of an idle cluster current.
	pricesEvery = time.Hour
	// firstDefinitions is how long planning waits for new groups, so as not to buy from the dearer
	// of two only because it answered first.
	firstDefinitions = 10 * time.Second
)

// definition is the state of the reads of what a group launches.
type definition struct {
	value *model.Definition
	// revision is the group's when value was asked for.
	revision        uint64
	failure         *model.Failure
	askedAt, readAt time.Time
	// missingSince is when the group's present revision was first found to lack a definition.
	missingSince    time.Time
	wanted, reading bool
	retry           retry
}

// configure takes in the group's tags and shape.
func (c *Controller) configure(g *group) {
	var mistakes []string
	g.removal, mistakes = plan.RemovalOptionsFor(g.read.Tags, c.config.Plan.Removal)
	c.warn("options", "group "+g.name, mistakes...)
	if d := &g.definition; d.value == nil || d.revision != g.read.Revision {
		d.missingSince, d.retry = c.now, retry{}
	}
	c.redefine(g)
}

func (c *Controller) pollDefinition(g *group) {
	d := &g.definition
	if d.reading || !c.definitionDue(g) || !c.reached(d.retry.at) {
		return
	}
	d.reading, d.wanted, d.askedAt = true, false, c.now
	read := g.read
	c.call(&ReadDefinition{Group: read}, func(r Result) {
		d.reading, d.readAt, d.failure = false, c.now, r.Failure
		d.retry.note(c.now, r.Failure)
		if r.Failure != nil && r.Failure.Class >= model.Rejected {
			d.retry.at = c.now.Add(definitionLasts)
		}
		if c.byName[g.name] != g {
			return
		}
		changed := r.Failure == nil && !reflect.DeepEqual(d.value, r.Definition)
		if r.Failure == nil {
			d.value, d.revision = r.Definition, read.Revision
		}
		if changed || d.value == nil {
			c.redefine(g)
		}
	})
}

func (c *Controller) definitionDue(g *group) bool {
	d := &g.definition
	lasts := pricesEvery
	switch {
	case d.wanted || d.value == nil || d.revision != g.read.Revision:
		return true
	case d.value.Updating:
		lasts = definitionLasts
	case c.growth.unserved && (g.template == nil || d.readAt.Before(c.growth.unservedAt)):
		lasts = definitionLasts
	case c.growth.unserved:
		lasts = unservedEvery
	}
	return c.reached(d.readAt.Add(lasts))
}

// definitionFresh reports whether the definition was read, or tried, recently. If not, it asks for it.
func (c *Controller) definitionFresh(g *group) bool {
	d := &g.definition
	fresh := c.now.Sub(d.readAt) <= definitionLasts && (d.revision == g.read.Revision || d.failure != nil)
	d.wanted = d.wanted || !fresh && !d.reading
	return fresh
}

// definitionsLoading reports whether a new or changed group's definition is worth waiting for.
func (c *Controller) definitionsLoading() bool {
	return slices.ContainsFunc(c.groups, func(g *group) bool {
		d := &g.definition
		missing := d.value == nil || d.revision != g.read.Revision
		hopeless := d.failure != nil && d.failure.Class >= model.Rejected
		patience := firstDefinitions
		if d.value == nil && len(g.upcoming) > 0 {
			patience = time.Minute // until then its nodes on their way cannot be counted, and would be bought again
		}
		return missing && !hopeless && !c.reached(d.missingSince.Add(patience))
	})
}
