// Package kubelet plays the kubelets of a cluster that has none, and the cloud
// controller: it registers Nodes as EKS would, reports their pods as running
// and as stopped, and removes the Node of a machine that has ended. It touches
// only its own Nodes and their pods.
package kubelet

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const (
	workers = 4
	byNode  = "node"
)

// Player plays the kubelets of the machines registered with it. It retries
// until the API server answers, and is safe for concurrent use.
type Player struct {
	client kubernetes.Interface
	pods   cache.Indexer
	queue  workqueue.TypedRateLimitingInterface[task]
	cancel context.CancelFunc
	done   sync.WaitGroup

	mu       sync.Mutex
	machines map[string]machine // by id, ended ones included
	lost     []string
	held     Stage
}

// A task names a machine or a pod to bring up to date.
type task struct{ machine, pod string }

// Play starts a Player with no machines. The caller must Stop it.
func Play(client kubernetes.Interface) *Player {
	ctx, cancel := context.WithCancel(context.Background())
	p := &Player{
		client: client, cancel: cancel, machines: map[string]machine{},
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[task](20*time.Millisecond, time.Second)),
	}
	enqueue := func(pod any) { p.queue.Add(task{pod: cache.MetaObjectToName(pod.(*corev1.Pod)).String()}) }
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "pods", metav1.NamespaceAll, fields.OneTermNotEqualSelector("spec.nodeName", "")),
		ObjectType:    &corev1.Pod{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, pod any) { enqueue(pod) }},
		Indexers:      cache.Indexers{byNode: func(pod any) ([]string, error) { return []string{pod.(*corev1.Pod).Spec.NodeName}, nil }},
	})
	p.pods = store.(cache.Indexer)
	p.done.Go(func() { informer.RunWithContext(ctx) })
	for range workers {
		p.done.Go(func() { p.work(ctx) })
	}
	return p
}

// Stop ends the Player, and leaves Nodes and pods as they are.
func (p *Player) Stop() {
	p.cancel()
	p.queue.ShutDown()
	p.done.Wait()
}

// Register boots a machine. It returns at once; the Node follows.
func (p *Player) Register(m Machine) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.machines[m.ID] = machine{Machine: m, launched: time.Now()}
	p.queue.Add(task{machine: m.ID})
}

// Stage is a point in a machine's boot.
type Stage int

// The stages at which a boot can be held.
const (
	Nowhere Stage = iota
	Unregistered
	NotReady
)

// HoldAt keeps machines from booting beyond a stage, until it is called with another.
func (p *Player) HoldAt(stage Stage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held = stage
	for id := range p.machines {
		p.queue.Add(task{machine: id})
	}
}

func (p *Player) heldAt(stage Stage) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.held == stage
}

// Remove switches a machine off. It returns at once; the Node and its pods are then deleted.
func (p *Player) Remove(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	m, ok := p.machines[id]
	if !ok {
		return
	}
	m.ended = true
	p.machines[id] = m
	p.queue.Add(task{machine: id})
	keys, _ := p.pods.IndexKeys(byNode, id) // the index exists
	for _, key := range keys {
		p.queue.Add(task{pod: key})
	}
}

// Lost names the pods that had not finished or shut down when their machine
// was switched off. DaemonSet pods do not count.
func (p *Player) Lost() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.lost)
}

func (p *Player) machine(id string) (machine, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	m, ok := p.machines[id]
	return m, ok
}

func (p *Player) work(ctx context.Context) {
	for {
		t, stopped := p.queue.Get()
		if stopped {
			return
		}
		again, err := p.sync(ctx, t)
		if err != nil {
			p.queue.AddRateLimited(t)
		} else {
			p.queue.Forget(t)
		}
		if !again.IsZero() {
			p.queue.AddAfter(t, time.Until(again))
		}
		p.queue.Done(t)
	}
}

// sync does what is due, and returns when to look again, if ever.
func (p *Player) sync(ctx context.Context, t task) (time.Time, error) {
	if t.machine != "" {
		m, _ := p.machine(t.machine)
		return p.syncNode(ctx, m)
	}
	cached, exists, err := p.pods.GetByKey(t.pod)
	if !exists {
		return time.Time{}, err
	}
	pod := cached.(*corev1.Pod)
	if m, ours := p.machine(pod.Spec.NodeName); ours {
		return p.syncPod(ctx, m, pod)
	}
	return time.Time{}, nil
}
