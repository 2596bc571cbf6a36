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
		"an endless stream":    {1000, run(0, 1000, 10*ms), "[8s 10.59s]"},
		"a burst that stalls":  {200, append(run(0, 100, 0), run(time.Second, 10, 300*ms)...), "[600ms 4.3s]"},
		"a pod after the fact": {200, append(run(0, 100, 0), 10*time.Second), "[600ms 10.12s]"},
	} {
		if got := fmt.Sprint(plansFor(c.replicas, c.gaps...)); got != c.want {
			t.Errorf("%s: plans at %s, want %s", name, got, c.want)
		}
	}
}
