package plan

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/test/fixture"
)

func TestUntriedPodsCountOnlyBehindASchedulerThatIsRefusingALongQueue(t *testing.T) {
	otherScheduler := func(p *corev1.Pod) { p.Spec.SchedulerName = "batch" }
	for name, c := range map[string]struct {
		untried    int
		refusedAgo time.Duration
		option     func(*corev1.Pod)
		want       int
	}{
		"a long queue":      {Backlog, time.Second, fixture.Priority(0), Backlog + 1},
		"a short queue":     {Backlog - 1, time.Second, fixture.Priority(0), 1},
		"an old refusal":    {Backlog, time.Minute, fixture.Priority(0), 1},
		"pods with claims":  {Backlog, time.Second, fixture.Mounts("data"), 1},
		"another scheduler": {Backlog, time.Second, otherScheduler, 1},
	} {
		cluster := fixture.Cluster(fixture.Pod("first", fixture.Refused(fixture.Epoch.Add(-c.refusedAgo))))
		for i := range c.untried {
			fixture.Add(cluster, fixture.Pod(fmt.Sprint("queued-", i), fixture.Labels("app", "queued"), c.option))
		}
		if got := newTriage(&Input{Now: fixture.Epoch, Config: &Config{}, Cluster: cluster}).sort(&Growth{}); len(got) != c.want {
			t.Errorf("%s: %d pods ask for a node, want %d", name, len(got), c.want)
		}
	}
}
