package control

import (
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// A scale-up is planned once demand has been quiet for a moment. The moment stretches with the size
// of the burst, so that one pod is answered at once and a rollout is packed as a whole.
const (
	shortestQuiet = 20 * time.Millisecond
	quietPerPod   = 10 * time.Millisecond
	// A controller creates replicas in batches of one, two, four and so on, each after the last.
	replicaQuiet  = 120 * time.Millisecond
	longestQuiet  = 600 * time.Millisecond
	longestWindow = 8 * time.Second
	// A window that opens within burstGap of a plan for burstPods or more is the same burst going on, and
	// starts as patient as that one ended.
	burstGap, burstPods = 3 * time.Second, 20
	// replanEvery spaces the plans that only follow changes around the pods already accounted for.
	replanEvery = time.Second
)

// pace decides when the next scale-up plan is due.
type pace struct {
	// first and last are the arrivals that opened and last extended the window; zero when it is closed.
	first, last time.Time
	arrivals    int
	// replicated is true if one of them may have siblings on their way.
	replicated bool
	// lastBurst is the arrivals of the last window that had any, and inherited those that this one took over.
	lastBurst, inherited int
	burstPlannedAt       time.Time
	// refused is the kinds of pod, by hash, that the scheduler is known to refuse.
	refused map[uint64]bool
	// changed is set by whatever else could alter a plan, and urgent when a write waits for one.
	changed, urgent bool
	plannedAt       time.Time
	// expires is when the last plan lapses by itself.
	expires time.Time
}

// noteDemand extends the window for the first refusal of a kind and for new pods of a refused kind.
// Pods that are created and bound as usual do not, or a busy cluster would never be quiet; nor do
// the refusals of pods already counted, which the scheduler hands out slowly.
func (c *Controller) noteDemand(change model.Change) {
	put, ok := change.(model.Put[*model.Pod])
	if !ok || put.Record.Node != "" || put.Record.Gated {
		return
	}
	p, pod := &c.pace, put.Record
	if p.refused[pod.Kind.Hash] {
		if known := c.cluster.Pod(pod.PodKey); known != nil && known.UID == pod.UID {
			return
		}
	} else if pod.Refused == 0 {
		return
	}
	p.refuse(pod)
	if p.first.IsZero() {
		p.first = c.now
		if p.lastBurst >= burstPods && c.now.Sub(p.burstPlannedAt) < burstGap {
			p.inherited = p.lastBurst
		}
	}
	p.last = c.now
	p.arrivals++
	if replicas, _ := c.cluster.Controller(pod.Namespace, pod.Traits.Owner); replicas > 1 {
		p.replicated = true
	}
}

func (p *pace) refuse(pod *model.Pod) {
	if p.refused == nil {
		p.refused = map[uint64]bool{}
	}
	p.refused[pod.Kind.Hash] = true
}

func (c *Controller) planDue() bool {
	p := &c.pace
	switch {
	case p.urgent || p.plannedAt.IsZero():
		return true
	case p.open():
		quiet := min(shortestQuiet+time.Duration(p.inherited+p.arrivals)*quietPerPod, longestQuiet)
		if p.replicated {
			quiet = max(quiet, replicaQuiet)
		}
		return c.reached(p.last.Add(quiet)) || c.reached(p.first.Add(longestWindow))
	}
	return (p.changed || !p.expires.IsZero() && c.reached(p.expires)) && c.reached(p.plannedAt.Add(replanEvery))
}

func (p *pace) open() bool { return !p.first.IsZero() }

// planned closes the window.
func (p *pace) planned(now time.Time, unbound []*model.Pod) {
	if p.open() {
		p.lastBurst, p.burstPlannedAt = p.arrivals, now
	}
	*p = pace{plannedAt: now, lastBurst: p.lastBurst, burstPlannedAt: p.burstPlannedAt}
	for _, pod := range unbound {
		if pod.Refused != 0 {
			p.refuse(pod)
		}
	}
}
