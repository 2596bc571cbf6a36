package control

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/nodetemplate"
)

const (
	// memoryVersion is the format of what is stored.
	memoryVersion = 1
	// maxMemory leaves half of a ConfigMap's MiB to the status text.
	maxMemory    = 500 << 10
	refusalGrace = 15 * time.Second
	// saveGap is the least time between two saves.
	saveGap = 250 * time.Millisecond
)

// memory is what cannot be derived from the cluster and the groups. Losing it costs time or one more
// attempt; docs/architecture.md names the two cases in which it costs more.
type memory struct {
	Version int                    `json:"version"`
	Groups  map[string]storedGroup `json:"groups,omitempty"`
}

type storedGroup struct {
	groupMemory
	Raise *intent `json:"raise,omitempty"`
	// Instances holds only those with something to remember: no working Node yet, or an arrival for a debt.
	Instances map[string]sighting `json:"instances,omitempty"`
}

// groupMemory is the part of a group's state that outlives the process. Sizes are in capacity units.
type groupMemory struct {
	Lesson  *nodetemplate.Lesson `json:"lesson,omitempty"`
	Backoff backoff              `json:"backoff,omitzero"`
	Failure *model.Launch        `json:"failure,omitempty"`
	// Unhelpful is by the hash of a kind of pod.
	Unhelpful map[uint64]backoff `json:"unhelpful,omitempty"`
	// Own is the unlaunched capacity that Outrigger itself asked for, the only kind that it withdraws.
	Own int `json:"own,omitempty"`
	// Debt is the unlaunched capacity that is known to be failing. Neither exceeds what is owed.
	Debt int `json:"debt,omitempty"`
	// AskedAt is the last increase.
	AskedAt time.Time `json:"askedAt,omitzero"`
	// Protected is the instances whose scale-in protection is ours to lift.
	Protected []string `json:"protected,omitempty"`
	Ledger    ledger   `json:"ledger,omitzero"`
}

type memoryState uint8

const (
	memoryUnread memoryState = iota
	// memoryUnreachable lets groups grow, but holds removals: an operator may have paused them.
	memoryUnreachable
	memoryLoaded
)

// memoryStore is the state of loading and saving the memory.
type memoryStore struct {
	state    memoryState
	loadedAt time.Time
	// unclaimed is what was loaded for groups that have not been read yet.
	unclaimed map[string]storedGroup
	busy      bool
	retry     retry

	changed bool
	// stored is the text last saved, at savedAt.
	stored  []byte
	savedAt time.Time
	// required and saved are revisions, for writes that must wait for a save.
	required, saved uint64
}

// require returns the revision that will include all that has changed so far.
func (m *memoryStore) require() uint64 {
	m.required++
	m.changed = true
	return m.required
}

// refused reports whether a refusal has lasted long enough to be believed. An API server that is
// starting refuses every call until it has loaded its roles.
func (m *memoryStore) refused(f *model.Failure, now time.Time) bool {
	return f.Class == model.Rejected && now.Sub(m.retry.since) >= refusalGrace
}

func (c *Controller) syncMemory() {
	m := &c.memory
	switch {
	case m.busy || !c.reached(m.retry.at):
	case m.state != memoryLoaded || !c.leading && !c.config.DryRun && c.reached(m.loadedAt.Add(listEvery)):
		c.loadMemory()
	case c.acting() && m.changed && (m.required > m.saved || c.reached(m.savedAt.Add(saveGap+time.Duration(len(m.stored))*5*time.Microsecond))):
		c.saveMemory()
	}
}

func (c *Controller) loadMemory() {
	m, term := &c.memory, c.term
	m.busy = true
	c.call(&LoadMemory{}, func(r Result) {
		m.busy = false
		if term != c.term {
			return // the previous leader may have saved since
		}
		m.retry.note(c.now, r.Failure)
		if r.Failure != nil && !m.refused(r.Failure, c.now) {
			m.state = max(m.state, memoryUnreachable)
			return
		}
		m.state, m.loadedAt, m.stored = memoryLoaded, c.now, r.Memory
		if r.Failure != nil {
			m.retry.at = c.now.Add(listEvery)
			c.warn("memory", "status ConfigMap", "it cannot be read, so pauses are not seen and learned templates do not survive a restart: "+describe(r.Failure))
			return
		}
		c.setPauses(r.Pauses)
		c.warn("memory", "status ConfigMap", c.restore(r.Memory))
	})
}

// restore takes in the stored text, and returns what was wrong with it, if anything.
func (c *Controller) restore(text []byte) string {
	var stored memory
	if len(text) == 0 {
		return ""
	}
	if err := json.Unmarshal(text, &stored); err != nil {
		return "the stored state is damaged and is started afresh: " + err.Error()
	}
	if stored.Version != memoryVersion {
		return fmt.Sprintf("the stored state has format %d, which a later release wrote, and is started afresh", stored.Version)
	}
	c.memory.unclaimed = stored.Groups
	for _, g := range c.groups {
		if c.recall(g) {
			c.settleDoubt(g)
			c.resize(g)
			c.buildTemplate(g)
		}
	}
	return ""
}

// recall gives a group what was stored for it, unless the group has been written to since.
func (c *Controller) recall(g *group) bool {
	stored, found := c.memory.unclaimed[g.name]
	delete(c.memory.unclaimed, g.name)
	if !found {
		return false
	}
	if g.write != nil || g.AskedAt.After(stored.AskedAt) {
		// Whatever else is outdated, nobody else will lift this protection.
		g.Protected = slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.Protected, stored.Protected))))
		return false
	}
	if c.now.Sub(g.wroteAt) <= readLag && g.wroteAt.After(stored.Ledger.lastWrite()) {
		stored.Ledger = g.Ledger // our last write ended after we lost the lease, or before it could be stored
	}
	if stored.Lesson == nil {
		stored.Lesson = g.Lesson
	}
	g.groupMemory, g.teaching = stored.groupMemory, teaching{}
	for id, s := range stored.Instances {
		if seen := g.sightings[id]; seen != nil {
			s.Registered, s.started = s.Registered || seen.Registered, seen.started
		}
		g.sightings[id] = &s
	}
	if stored.Raise != nil && c.leading {
		c.inherit(g, stored.Raise)
	}
	return true
}

func (c *Controller) saveMemory() {
	m := &c.memory
	text, revision := c.encodeMemory(), m.required
	m.changed, m.savedAt = false, c.now
	if bytes.Equal(text, m.stored) {
		m.saved = revision
		return
	}
	m.busy = true
	c.call(&SaveMemory{Memory: text}, func(r Result) {
		m.busy = false
		if m.retry.note(c.now, r.Failure); r.Failure == nil {
			m.stored, m.saved = text, revision
			c.warn("save", "status ConfigMap")
			return
		}
		m.changed, m.stored = true, nil
		if m.refused(r.Failure, c.now) {
			m.retry.at = c.now.Add(10 * listEvery)
			c.warn("save", "status ConfigMap", "learned templates and backoff do not survive a restart: "+describe(r.Failure))
		}
	})
}

// encodeMemory leaves lessons out if all does not fit: first those that live nodes can teach again.
func (c *Controller) encodeMemory() (text []byte) {
	for _, keepLesson := range []func(*group) bool{
		func(*group) bool { return true },
		func(g *group) bool { return len(g.members) == 0 },
		func(*group) bool { return false },
	} {
		all := memory{Version: memoryVersion, Groups: make(map[string]storedGroup, len(c.groups))}
		for _, g := range c.groups {
			all.Groups[g.name] = c.toStore(g, keepLesson(g))
		}
		text, _ = json.Marshal(all) // plain data, which cannot fail
		if len(text) <= maxMemory {
			break
		}
	}
	return text
}

func (c *Controller) toStore(g *group, withLesson bool) storedGroup {
	stored := storedGroup{groupMemory: g.groupMemory, Instances: map[string]sighting{}}
	if g.write != nil {
		stored.Raise = g.write.intent
	}
	if !withLesson {
		stored.Lesson = nil
	}
	for _, in := range g.active {
		if s := g.sightings[in.ID]; s.Surplus || s.Starting || c.cluster.HostOf(in.ID) == nil {
			stored.Instances[in.ID] = *s
		}
	}
	return stored
}
