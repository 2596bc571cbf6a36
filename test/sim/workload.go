package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/ingest"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/test/fixture"
)

// Workload describes a ReplicaSet or a DaemonSet.
type Workload struct {
	Name     string
	Replicas int
	// These are each pod's requests.
	MilliCPU, MemoryMiB, GPUs int64
	// Pool is the value that its node selector asks for, and Tolerates the key of a taint.
	Pool, Tolerates string
	// Apart pods never share a node; Spread ones keep the zones within one of each other.
	Apart, Spread bool
	// Pinned pods say that they are not safe to evict.
	Pinned bool
	// Daemon makes it a DaemonSet that tolerates everything.
	Daemon bool
	// MaxUnavailable, if above zero, is its disruption budget.
	MaxUnavailable int
	// Startup is a pod's time to become ready, and Shutdown its time to exit.
	Startup, Shutdown time.Duration
}

// App is a simulated workload.
type App struct {
	Workload
	// Evicted counts its pods that the autoscaler has evicted.
	Evicted int

	w     *World
	model *model.Pod
	pods  []*pod // oldest first
	// budget is nil if it has none.
	budget *model.Budget
	// left holds the times at which one of its pods stopped needing a place.
	left []time.Duration
}

// cluster is the API server's objects, each list in the order of creation.
type cluster struct {
	nodes []*node
	apps  []*App
	// stirred is set while the controllers and the scheduler are about to run.
	stirred  bool
	memory   []byte
	pauses   []control.Pause
	headroom []*model.Pod
}

// populate starts the first workloads as if they had been running for a day.
func (w *World) populate(specs []Workload) {
	for _, spec := range specs {
		w.Deploy(spec)
	}
	w.reconcile()
	for _, a := range w.apps {
		for _, p := range a.pods {
			if n := w.choose(p); p.node == nil && n != nil {
				p.node, p.bound, n.pods = n, true, append(n.pods, p)
			}
			p.change(func() { p.created, p.ready = longAgo, p.bound && p.node.ready })
		}
	}
}

// Deploy creates a workload.
func (w *World) Deploy(spec Workload) *App {
	w.logf("deploy %+v", spec)
	a, interner := &App{Workload: spec, w: w}, ingest.New()
	a.model = interner.Pod(fixture.Pod(spec.Name, spec.options()...))
	if spec.MaxUnavailable > 0 {
		a.budget = interner.Budget(fixture.Budget(spec.Name, 0, "app", spec.Name))
	}
	w.apps = append(w.apps, a)
	a.Scale(spec.Replicas)
	return a
}

func (s Workload) options() []fixture.PodOption {
	options := []fixture.PodOption{
		fixture.Requests(fmt.Sprint(s.MilliCPU, "m"), fmt.Sprint(s.MemoryMiB, "Mi")), fixture.Labels("app", s.Name), fixture.OwnedBy("ReplicaSet", s.Name),
		func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(s.grace().Seconds())) },
	}
	add := func(wanted bool, more ...fixture.PodOption) {
		if wanted {
			options = append(options, more...)
		}
	}
	add(s.GPUs > 0, fixture.Wants(gpuResource, s.GPUs))
	add(s.Pool != "", fixture.Selects(poolLabel, s.Pool))
	add(s.Tolerates != "", fixture.Tolerates(s.Tolerates))
	add(s.Apart, fixture.Avoids(corev1.LabelHostname, "app", s.Name))
	add(s.Spread, fixture.Spread(corev1.LabelTopologyZone, 1, "app", s.Name))
	add(s.Pinned, fixture.Annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"))
	add(s.Daemon, fixture.OwnedBy("DaemonSet", s.Name), fixture.Tolerates(""))
	return options
}

func (s Workload) grace() time.Duration { return max(s.Shutdown, 30*time.Second) }

func (s Workload) request() room { return room{s.MilliCPU, s.MemoryMiB, 1, s.GPUs} }

// App returns the workload of that name.
func (w *World) App(name string) *App {
	return w.apps[slices.IndexFunc(w.apps, func(a *App) bool { return a.Name == name })]
}

// Scale sets the number of replicas.
func (a *App) Scale(replicas int) {
	a.w.logf("scale %s to %d", a.Name, replicas)
	if a.Replicas = replicas; a.Daemon {
		a.w.publish(controllerWatch, model.Put[*model.DaemonSet]{Record: a.daemonSet()})
	} else {
		a.w.publish(controllerWatch, model.Put[*model.ReplicaSet]{Record: a.replicaSet()})
	}
	a.w.stir()
}

func (a *App) daemonSet() *model.DaemonSet {
	return &model.DaemonSet{Key: a.model.PodKey, Pod: a.model}
}

func (a *App) replicaSet() *model.ReplicaSet {
	return &model.ReplicaSet{Key: a.model.PodKey, Replicas: int32(a.Replicas)}
}

// Roll replaces the pods one by one, as a rollout does.
func (a *App) Roll(every time.Duration) {
	a.w.logf("roll %s", a.Name)
	for i, p := range a.pods {
		a.w.After(time.Duration(i)*every, func() { p.delete(a.grace()) })
	}
}

// Running is the number of its pods that are ready and not being deleted.
func (a *App) Running() int {
	return count(a.pods, func(p *pod) bool { return p.healthy() && !p.dead })
}

// stir has the controllers and the scheduler look at the cluster shortly.
func (w *World) stir() {
	if !w.stirred {
		w.stirred = true
		w.After(w.between(5*time.Millisecond, 80*time.Millisecond), func() {
			w.stirred = false
			if !w.Faults.apiDown {
				w.reconcile()
				w.schedule()
			}
		})
	}
}

func (w *World) reconcile() {
	for _, a := range w.apps {
		if a.Daemon {
			a.reconcileDaemons()
			continue
		}
		live := slices.DeleteFunc(slices.Clone(a.pods), func(p *pod) bool { return p.deadline != 0 })
		for range a.Replicas - len(live) {
			a.create(nil)
		}
		// A ReplicaSet gives up first the pods that have come least far.
		slices.SortStableFunc(live, func(p, q *pod) int { return cmp.Compare(q.progress(), p.progress()) })
		for _, p := range live[min(a.Replicas, len(live)):] {
			p.delete(a.grace())
		}
		a.updateBudget()
	}
}

func (a *App) reconcileDaemons() {
	for _, n := range a.w.nodes {
		if n.instance != nil && !slices.ContainsFunc(n.pods, func(p *pod) bool { return p.workload == a }) {
			a.create(n)
		}
	}
}

func (a *App) create(on *node) {
	p := &pod{workload: a, name: a.Name + "-" + strconv.Itoa(a.w.next()), created: a.w.now}
	a.pods = append(a.pods, p)
	if on == nil {
		p.change(func() {})
		return
	}
	p.node, on.pods = on, append(on.pods, p)
	p.bind()
}

// disruptable is how many ready pods the budget lets go, which is negative if it is already broken.
func (a *App) disruptable() int {
	return count(a.pods, (*pod).healthy) - max(a.Replicas-a.MaxUnavailable, 0)
}

func (a *App) updateBudget() {
	if a.budget == nil {
		return
	}
	b := *a.budget
	b.Expected, b.Healthy, b.Allowed = int32(a.Replicas), int32(count(a.pods, (*pod).healthy)), int32(max(a.disruptable(), 0))
	if b.Desired = int32(max(a.Replicas-a.MaxUnavailable, 0)); b != *a.budget {
		a.budget = &b
		a.w.publish(budgetWatch, model.Put[*model.Budget]{Record: a.budget})
	}
}
