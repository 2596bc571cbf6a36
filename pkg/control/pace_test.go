package control

import (
	"fmt"
	"testing"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/test/fixture"
)

// plansFor returns when plans fall due, from the first pod, if refused pods come after the given gaps.
func plansFor(replicas int, gaps ...time.Duration) []time.Duration {
	c := New(Config{})
	fixture.Add(c.cluster, fixture.ReplicaSet("web", replicas))
	c.now = fixture.Epoch
	c.pace.planned(c.now, nil)
	var plans []time.Duration
	pass := func(gap time.Duration) {
		for end := c.now.Add(gap); c.now.Before(end); {
			if c.now = c.now.Add(10 * time.Millisecond); c.planDue() {
				plans = append(plans, c.now.Sub(fixture.Epoch))
				c.pace.planned(c.now, c.cluster.Unbound())
			}
		}
	}
	for i, gap := range gaps {
		pass(gap)
		pod := fixture.Pod(fmt.Sprint("web-", i), fixture.OwnedBy("ReplicaSet", "web"), fixture.Refused(c.now))
		change := model.Put[*model.Pod]{Record: fixture.Record(pod)}
		c.noteDemand(change)
		c.cluster.Apply(change)
	}
	pass(time.Minute)
	return plans
}

func TestTheQuietWindowFitsTheDemand(t *testing.T) {
	const ms = time.Millisecond
	run := func(first time.Duration, n int, gap time.Duration) []time.Duration {
		gaps := []time.Duration{first}
		for range n - 1 {
			gaps = append(gaps, gap)
		}
		return gaps
	}
	for name, c := range map[string]struct {
		replicas int
		gaps     []time.Duration
		want     string
	}{
		"a lone pod":           {1, run(0, 1, 0), "[30ms]"},
		"a slow start":         {6, []time.Duration{0, 80 * ms, 0, 80 * ms, 0, 0}, "[280ms]"},
		"a rollout":            {300, run(0, 300, 10*ms), "[3.59s]"},
		"an endless stream":    {1500, run(0, 1500, 10*ms), "[12s 15.59s]"},
		"a burst that stalls":  {200, append(run(0, 100, 0), run(time.Second, 10, 300*ms)...), "[600ms 4.3s]"},
		"a pod after the fact": {200, append(run(0, 100, 0), 10*time.Second), "[600ms 10.12s]"},
	} {
		if got := fmt.Sprint(plansFor(c.replicas, c.gaps...)); got != c.want {
			t.Errorf("%s: plans at %s, want %s", name, got, c.want)
		}
	}
}

func TestABurstOfManyKindsIsPlannedWhole(t *testing.T) {
	const kinds, perRefusal = 5, 20 * time.Millisecond
	// A short queue is waited out, up to the first pod of the last kind. A long one is not.
	for replicas, want := range map[int]int{9: 37, 100: 30} {
		c := New(Config{})
		c.now = fixture.Epoch
		c.pace.planned(c.now, nil)
		put := func(i int, refused bool) {
			pod := fixture.Record(fixture.Pod(fmt.Sprint("pod-", i), fixture.Labels("app", fmt.Sprint(i/replicas))))
			if refused {
				pod.Refused = model.Instant(c.now.Unix())
			}
			c.applyChange(model.Put[*model.Pod]{Record: pod})
		}
		for i := range kinds * replicas {
			put(i, false)
		}
		tried := 0
		for ; tried == 0 || !c.planDue(); tried++ {
			c.now = c.now.Add(perRefusal)
			put(tried, true)
		}
		if tried != want {
			t.Errorf("%d replicas each: planned after %d refusals, want %d", replicas, tried, want)
		}
	}
}
