package sim

import (
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

type pod struct {
	workload *App
	name     string
	// node is set when the scheduler has chosen, and bound when the API server knows.
	node               *node
	bound, ready, gone bool
	created            time.Duration
	refused, deadline  model.Instant
	// dead pods went down with their instance, which the cluster may not know yet.
	dead   bool
	record *model.Pod
}

func (p *pod) healthy() bool { return p.ready && p.deadline == 0 }

func (p *pod) progress() int {
	switch {
	case p.ready:
		return 2
	case p.bound:
		return 1
	}
	return 0
}

func (p *pod) change(do func()) {
	if p.gone {
		return
	}
	do()
	record := *p.workload.model
	record.Name, record.UID, record.Created, record.Ready, record.Deleted = p.name, p.name, instant(p.created), p.ready, p.deadline
	if p.bound {
		record.Node = p.node.name
	} else {
		record.Refused = p.refused
	}
	p.record = &record
	w := p.workload.w
	if w.tracing() && !p.workload.Daemon {
		w.logf("pod %s: on %q, refused %v, ready %v, deleting %v", p.name, record.Node, record.Refused != 0, p.ready, p.deadline != 0)
	}
	w.publish(podWatch, model.Put[*model.Pod]{Record: p.record})
	w.stir()
}

func (p *pod) bind() {
	a := p.workload
	if p.node.deleted {
		p.remove()
		return
	}
	p.change(func() { p.bound = true })
	a.left = append(a.left, a.w.now)
	p.resume()
}

// resume is the kubelet catching up with a pod: it starts it, or stops it.
func (p *pod) resume() {
	a := p.workload
	switch {
	case !p.bound:
	case p.deadline != 0:
		a.w.After(min(a.Shutdown, p.deadline.Time().Sub(a.w.time())).Abs()+a.w.between(10*time.Millisecond, 500*time.Millisecond), func() {
			if p.node.alive() {
				p.remove()
			}
		})
	case !p.ready:
		a.w.After(a.Startup+time.Second, func() {
			if p.node.alive() && !p.ready && p.deadline == 0 {
				p.change(func() { p.ready = true })
			}
		})
	}
}

func (p *pod) delete(grace time.Duration) {
	switch {
	case p.gone || p.deadline != 0:
	case !p.bound:
		p.remove()
	default:
		p.change(func() { p.deadline = instant(p.workload.w.now + grace) })
		p.resume()
	}
}

func (p *pod) remove() {
	if p.gone {
		return
	}
	a := p.workload
	p.gone, a.pods, a.left = true, without(a.pods, p), append(a.left, a.w.now)
	if p.node != nil {
		p.node.pods = without(p.node.pods, p)
	}
	a.w.logf("pod %s is gone", p.name)
	a.w.publish(podWatch, model.Delete[*model.Pod]{Key: p.record.PodKey})
	a.w.stir()
}

// atWork is true of an application's pod that would be cut short if its node were switched off.
func (p *pod) atWork() bool {
	return p.bound && !p.workload.Daemon && !p.dead && (p.deadline == 0 || instant(p.workload.w.now) <= p.deadline)
}
