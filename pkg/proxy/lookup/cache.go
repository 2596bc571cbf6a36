package lookup

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/singleflight"

	"github.com/outrigger-autoscaler/outrigger/pkg/catalog"
)

const (
	// maxBytes holds the whole catalogue and several regions' prices.
	maxBytes   = 4 << 20
	maxEntries = 1024
	// maxLoads bounds the refreshes of one kind, and so their pages in memory.
	// Kinds queue apart, so that a silent service holds up no other.
	maxLoads    = 2
	loadTimeout = 2 * time.Minute
	firstRetry  = 2 * time.Second
	lastRetry   = 15 * time.Minute
)

// records are AWS's answer to one question. One kind is set. They never change once stored.
type records struct {
	types  map[string]catalog.InstanceType
	prices map[string]catalog.Price
	spot   []catalog.SpotPrice
}

// size is an upper estimate of the bytes that the records keep alive.
func (r records) size() int { return 512*len(r.types) + 192*len(r.prices) + 256*len(r.spot) }

// entry is the cache's state for one question.
type entry struct {
	records
	// asOf is when the records came; zero if they never have.
	asOf time.Time
	// due is when to ask AWS again.
	due time.Time
	// err is why the last load failed, and failures how many have in a row.
	err      error
	failures int
}

func (e entry) origin() catalog.Origin {
	return catalog.Origin{Source: catalog.SourceAWS, AsOf: e.asOf}
}

func cost(key string, e entry) int { return 512 + len(key) + e.size() }

// question is something to ask AWS. load also says how long its answer stays fresh.
type question struct {
	kind kind
	// about tells questions of one kind apart.
	about string
	load  func(context.Context) (records, time.Duration, error)
}

type kind int

const (
	aboutTypes kind = iota
	aboutPrices
	aboutSpot
	kinds
)

func (q question) key() string { return strconv.Itoa(int(q.kind)) + q.about }

// cache serves what it has and refreshes behind. Asking is what starts a
// refresh, so an idle proxy makes no calls.
type cache struct {
	// lifetime ends the loads, which outlive the requests that start them.
	lifetime context.Context
	flights  singleflight.Group
	loads    [kinds]chan struct{}

	mu      sync.Mutex
	entries *simplelru.LRU[string, entry]
	bytes   int
}

func newCache(lifetime context.Context) *cache {
	c := &cache{lifetime: lifetime}
	for kind := range c.loads {
		c.loads[kind] = make(chan struct{}, maxLoads)
	}
	c.entries, _ = simplelru.NewLRU(maxEntries, func(key string, e entry) { c.bytes -= cost(key, e) }) // fails only for a size below 1
	return c
}

func (c *cache) stored(key string) entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, _ := c.entries.Get(key)
	return e
}

func (c *cache) store(key string, e entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
	c.entries.Add(key, e)
	for c.bytes += cost(key, e); c.bytes > maxBytes; {
		c.entries.RemoveOldest()
	}
}

// get returns the entry at hand, and starts a refresh if one is due. It waits
// for that refresh only if enough says that the entry will not do.
func (c *cache) get(ctx context.Context, q question, enough func(entry) bool) entry {
	e := c.stored(q.key())
	if time.Now().Before(e.due) {
		return e
	}
	refreshed := c.flights.DoChan(q.key(), func() (any, error) { return c.refresh(q), nil })
	if enough(e) {
		return e
	}
	select {
	case result := <-refreshed:
		return result.Val.(entry)
	case <-ctx.Done():
		e.err = context.Cause(ctx)
		return e
	}
}

// refresh keeps the old records if the load fails, even part of the way.
func (c *cache) refresh(q question) entry {
	c.loads[q.kind] <- struct{}{}
	defer func() { <-c.loads[q.kind] }()
	e := c.stored(q.key())
	if time.Now().Before(e.due) { // another flight landed between the caller's look and this one's start
		return e
	}
	ctx, cancel := context.WithTimeout(c.lifetime, loadTimeout)
	defer cancel()
	if loaded, fresh, err := q.load(ctx); err == nil {
		e = entry{records: loaded, asOf: time.Now(), due: time.Now().Add(fresh)}
	} else {
		e.due = time.Now().Add(min(firstRetry<<min(e.failures, 16), lastRetry))
		e.err, e.failures = err, e.failures+1
	}
	c.store(q.key(), e)
	return e
}
