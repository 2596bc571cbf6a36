// Package ingest turns API objects into the model's records. A record keeps only what decisions read,
// and shares whatever it has in common with others, so that a pod costs a few hundred bytes.
package ingest

import (
	"maps"
	"sync"
	"weak"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// Interner makes records. It is safe for concurrent use. It never changes an object, but a record may
// point into one, which must then be left alone.
type Interner struct {
	names      names
	kinds      pool[model.Kind]
	traits     pool[model.Traits]
	identities pool[model.Identity]
	nodeRules  pool[model.NodeRules]
	peerRules  pool[model.PeerRules]
	selectors  pool[model.Selector]
}

// New returns an interner that knows nothing yet.
func New() *Interner { return &Interner{} }

// pool shares values by the hash of their content, for as long as some record uses them.
type pool[T any] struct {
	mu      sync.Mutex
	values  map[uint64]weak.Pointer[T]
	sweepAt int
}

func (p *pool[T]) intern(hash uint64, build func() T) *T {
	p.mu.Lock()
	defer p.mu.Unlock()
	if v := p.values[hash].Value(); v != nil {
		return v
	}
	if p.values == nil {
		p.values = map[uint64]weak.Pointer[T]{}
	}
	if len(p.values) >= p.sweepAt {
		maps.DeleteFunc(p.values, func(_ uint64, w weak.Pointer[T]) bool { return w.Value() == nil })
		p.sweepAt = 2*len(p.values) + 256
	}
	v := new(build())
	p.values[hash] = weak.Make(v)
	return v
}

// names shares strings. Forgetting them all now and then costs only a second copy of each.
type names struct {
	mu   sync.Mutex
	seen map[string]string
}

// maxNames leaves room for the names and labels of 5,000 nodes.
const maxNames = 1 << 15

func (n *names) intern(s string) string {
	if s == "" {
		return ""
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if shared, ok := n.seen[s]; ok {
		return shared
	}
	if n.seen == nil || len(n.seen) >= maxNames {
		n.seen = map[string]string{}
	}
	n.seen[s] = s
	return s
}
