package model

import (
	"maps"
	"reflect"
	"slices"
)

// Effect says what a change touched, so that only the plans that depend on it are made again.
// It is zero if nothing changed.
type Effect uint16

// The effects.
const (
	// UnboundChanged: a pod with no node came, went or changed.
	UnboundChanged Effect = 1 << iota
	// PodBound: a pod that had no node got one. The effects on either side of it are set too.
	PodBound
	// BoundChanged: a pod with a node came, went or changed.
	BoundChanged
	NodeChanged
	BudgetChanged
	ControllerChanged
	DaemonSetChanged
	StorageChanged
	DevicesChanged
	NamespaceChanged
)

// Change is one difference that a watch saw.
type Change interface{ apply(c *Cluster) Effect }

// Record is a pointer to one of the types that a Cluster holds.
type Record[R any] interface {
	comparable
	ID() Key
	// table must not use its receiver, which may be nil.
	table(c *Cluster) *table[R]
}

// Put adds or replaces a record.
type Put[R Record[R]] struct{ Record R }

// Delete removes a record.
type Delete[R Record[R]] struct{ Key Key }

// Relist replaces all records of a type.
type Relist[R Record[R]] struct {
	Records []R
	// Unavailable is true if the API is absent or forbidden, so that a missing record means nothing.
	Unavailable bool
}

// Apply makes a change. It ends the validity of every slice and trial got from the cluster.
func (c *Cluster) Apply(change Change) Effect { return change.apply(c) }

// Same reports whether two records have the same content.
func Same[R Record[R]](a, b R) bool { return a == b || reflect.DeepEqual(a, b) }

// table holds the records of one type.
type table[R any] struct {
	records map[Key]R
	// Until a table hears anything, it is neither watched nor denied.
	watched, denied bool
	effect          Effect
	// index, if set, keeps the cluster's indexes in step, and may add to the effect. Before is nil
	// for a new record, and after for a deleted one.
	index func(before, after R) Effect
}

func (t *table[R]) changed(before, after R) Effect {
	if t.index == nil {
		return t.effect
	}
	return t.effect | t.index(before, after)
}

func (p Put[R]) apply(c *Cluster) Effect {
	t, key := p.Record.table(c), p.Record.ID()
	before := t.records[key]
	if Same(before, p.Record) {
		return 0
	}
	if t.records == nil {
		t.records = map[Key]R{}
	}
	t.records[key], t.watched, t.denied = p.Record, true, false
	return t.changed(before, p.Record)
}

func (d Delete[R]) apply(c *Cluster) Effect {
	var none R
	t := none.table(c)
	before, ok := t.records[d.Key]
	if !ok {
		return 0
	}
	delete(t.records, d.Key)
	return t.changed(before, none)
}

func (r Relist[R]) apply(c *Cluster) (effect Effect) {
	var none R
	t := none.table(c)
	if t.watched == r.Unavailable {
		effect = t.effect
	}
	if len(t.records) == 0 {
		t.records = make(map[Key]R, len(r.Records))
	}
	for _, record := range r.Records {
		effect |= Put[R]{record}.apply(c)
	}
	if len(t.records) > len(r.Records) {
		effect |= r.prune(c, t)
	}
	t.watched, t.denied = !r.Unavailable, r.Unavailable
	return effect
}

func (r Relist[R]) prune(c *Cluster, t *table[R]) (effect Effect) {
	listed := make(map[R]struct{}, len(r.Records))
	for _, record := range r.Records {
		listed[t.records[record.ID()]] = struct{}{}
	}
	for key, record := range t.records {
		if _, ok := listed[record]; !ok {
			effect |= Delete[R]{key}.apply(c)
		}
	}
	return effect
}

func sorted[R Record[R]](t *table[R]) []R { return slices.SortedFunc(maps.Values(t.records), byKey) }

// list returns nil for a table that has heard nothing.
func list[R Record[R]](t *table[R]) *Relist[R] {
	if !t.watched && !t.denied {
		return nil
	}
	return &Relist[R]{Records: sorted(t), Unavailable: t.denied}
}

func relist[R Record[R]](c *Cluster, r *Relist[R]) {
	if r != nil {
		r.apply(c)
	}
}

func byKey[R Record[R]](a, b R) int { return a.ID().Compare(b.ID()) }

// set is records in key order. As no key appears twice, its content never depends on the order of changes.
type set[R Record[R]] []R

func (s *set[R]) add(r R) {
	i := len(*s)
	if i > 0 && byKey((*s)[i-1], r) > 0 { // lists arrive in order, so appending is the usual case
		i, _ = slices.BinarySearchFunc(*s, r, byKey)
	}
	*s = slices.Insert(*s, i, r)
}

func (s *set[R]) remove(r R) {
	if i, ok := slices.BinarySearchFunc(*s, r, byKey); ok {
		*s = slices.Delete(*s, i, i+1)
	}
}

// sets groups records by some property. It holds no empty set.
type sets[K comparable, R Record[R]] map[K]set[R]

func (m sets[K, R]) add(k K, r R) {
	s := m[k]
	s.add(r)
	m[k] = s
}

func (m sets[K, R]) remove(k K, r R) {
	s := m[k]
	if s.remove(r); len(s) == 0 {
		delete(m, k)
	} else {
		m[k] = s
	}
}

// move refiles a changed record. The property may be absent.
func (m sets[K, R]) move(before, after R, property func(R) (K, bool)) {
	var none R
	if before != none {
		if k, ok := property(before); ok {
			m.remove(k, before)
		}
	}
	if after != none {
		if k, ok := property(after); ok {
			m.add(k, after)
		}
	}
}
