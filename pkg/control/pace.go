package control

import (
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

// A scale-up is planned once demand has been quiet for a moment. The moment stretches with the size
// of the burst, so that one pod is answered at once and a rollout is packed as a whole.
const (
	shortestQuiet = 20 * time.Millisecond
	quietPerPod   = 10 * time.Millisecond
	// A controller creates replicas in batches of one, two, four and so on, each after the last.
	replicaQuiet  = 120 * time.Millisecond
	longestQuiet  = 600 * time.Millisecond
	longestWindow = 12 * time.Second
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
	// createdAt is when the last unbound pod of any kind appeared, and refusedAt the last refusal of any.
	createdAt, refusedAt time.Time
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
// Pods that are created and bound as usual do not, or a busy cluster would never be quiet.
func (c *Controller) noteDemand(change model.Change) {
	put, ok := change.(model.Put[*model.Pod])
	if !ok || put.Record.Node != "" || put.Record.Gated {
		return
	}
	p, pod := &c.pace, put.Record
	known := c.cluster.Pod(pod.PodKey)
	isNew := known == nil || known.UID != pod.UID
	if pod.Refused != 0 && (isNew || known.Refused == 0) {
		p.refusedAt = c.now
	}
	if isNew {
		p.createdAt = c.now
	}
	if refused := p.refused[pod.Kind.Hash]; refused && !isNew || !refused && pod.Refused == 0 {
		return
	}
	p.refuse(pod)
	if p.first.IsZero() {
		p.first, p.last = c.now, c.now
		if p.lastBurst >= burstPods && c.now.Sub(p.burstPlannedAt) < burstGap {
			p.inherited = p.lastBurst
		}
	}
	p.last = later(p.last, p.createdAt) // a kind that is refused late may have been whole for some time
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
		return c.reached(p.first.Add(longestWindow)) || c.reached(p.last.Add(p.quiet(0))) && c.burstIsWhole()
	}
	return (p.changed || !p.expires.IsZero() && c.reached(p.expires)) && c.reached(p.plannedAt.Add(replanEvery))
}

func (p *pace) quiet(morePods int) time.Duration {
	quiet := min(shortestQuiet+time.Duration(p.inherited+p.arrivals+morePods)*quietPerPod, longestQuiet)
	if p.replicated {
		return max(quiet, replicaQuiet)
	}
	return quiet
}

// burstIsWhole is false while other kinds of pod are about to join the demand, since a plan for each
// kind as it comes would buy a dearer fleet no sooner. Behind a short queue that is until the scheduler
// has tried them. Behind a long one the plan counts them untried, so it is until they have been created.
func (c *Controller) burstIsWhole() bool {
	p, untried, unknown := &c.pace, 0, false
	for _, pod := range c.cluster.Unbound() {
		if pod.Refused == 0 && !pod.Gated {
			untried, unknown = untried+1, unknown || !p.refused[pod.Kind.Hash]
		}
	}
	switch quiet := p.quiet(untried); {
	case untried >= plan.Backlog:
		return c.reached(p.createdAt.Add(quiet))
	case unknown:
		return c.reached(p.refusedAt.Add(quiet))
	}
	return true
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
