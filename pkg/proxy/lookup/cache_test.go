package lookup

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/catalog"
)

func loaded(e entry) bool { return !e.asOf.IsZero() }

func TestStaleRecordsServeThroughAnOutageWithBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, loads := newCache(t.Context()), 0
		var outage error
		q := question{load: func(context.Context) (records, time.Duration, error) {
			time.Sleep(500 * time.Millisecond)
			loads++
			return records{spot: make([]catalog.SpotPrice, loads)}, time.Hour, outage
		}}
		first := c.get(t.Context(), q, loaded)
		time.Sleep(time.Hour)
		outage = errors.New("down")
		for range 3600 {
			asked := time.Now()
			if e := c.get(t.Context(), q, loaded); len(e.spot) != 1 || !e.asOf.Equal(first.asOf) || time.Since(asked) > 0 {
				t.Fatalf("got %+v after %v", e, time.Since(asked))
			}
			time.Sleep(time.Second)
			synctest.Wait()
		}
		if loads < 5 || loads > 20 {
			t.Errorf("%d loads in an hour's outage", loads)
		}
		outage = nil
		time.Sleep(lastRetry)
		c.get(t.Context(), q, loaded)
		time.Sleep(time.Second)
		if e := c.get(t.Context(), q, loaded); len(e.spot) != loads || e.err != nil {
			t.Errorf("no refresh after the outage: %+v", e)
		}
	})
}

func TestCacheStaysWithinItsBytes(t *testing.T) {
	c := newCache(t.Context())
	for i := range 3000 {
		c.store(fmt.Sprint(i%1500), entry{records: records{spot: make([]catalog.SpotPrice, i*i%97)}})
		total := 0
		for _, key := range c.entries.Keys() {
			e, _ := c.entries.Peek(key)
			total += cost(key, e)
		}
		if total != c.bytes || total > maxBytes || !c.entries.Contains(fmt.Sprint(i%1500)) {
			t.Fatalf("after %d stores: %d bytes held, %d counted", i, total, c.bytes)
		}
	}
}
