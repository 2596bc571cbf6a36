package difftest

import (
	"context"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/outrigger-autoscaler/outrigger/test/fixture/random"
)

func init() { klog.SetLogger(logr.Discard()) }

// verdict is the scheduler's answer, with its reason for each node that it refuses a pod.
type verdict struct {
	feasible Feasible
	reasons  []map[string]string
}

// schedule asks a whole kube-scheduler, with its default profile and feature gates, that has learned of
// the cluster through its own informers. Only its loop does not run, so it binds nothing.
func schedule(ctx context.Context, c *random.Cluster) (*verdict, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	client := fake.NewSimpleClientset(c.Objects...) // the other constructor tracks field owners, at many times the cost
	factory, snapshot := informers.NewSharedInformerFactory(client, 0), cache.NewEmptySnapshot()
	recorder := func(string) events.EventRecorderLogger { return &events.FakeRecorder{} }
	s, err := scheduler.New(ctx, client, factory, nil, recorder, scheduler.WithNodeInfoSnapshot(snapshot))
	if err != nil {
		return nil, err
	}
	defer s.SchedulingQueue.Close()
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	if err := s.WaitForHandlersSync(ctx); err != nil {
		return nil, err
	}
	// Some plugins keep caches behind handlers that the scheduler does not wait for.
	time.Sleep(settle)
	if err := s.Cache.UpdateSnapshot(logr.Discard(), snapshot); err != nil {
		return nil, err
	}
	v := &verdict{}
	for _, pod := range c.Pending {
		feasible, reasons := filter(ctx, s.Profiles[corev1.DefaultSchedulerName], snapshot, pod)
		v.feasible, v.reasons = append(v.feasible, feasible), append(v.reasons, reasons)
	}
	return v, nil
}

const settle = 100 * time.Millisecond

// filter does what the scheduler's cycle does, but does not stop once it has enough nodes.
func filter(ctx context.Context, profile framework.Framework, snapshot *cache.Snapshot, pod *corev1.Pod) (feasible []string, reasons map[string]string) {
	state, reasons := framework.NewCycleState(), map[string]string{}
	nodes, _ := snapshot.NodeInfos().List()
	narrowed, overall, _ := profile.RunPreFilterPlugins(ctx, state, pod)
	for _, node := range nodes {
		name, status := node.Node().Name, overall
		if status.IsSuccess() && !narrowed.AllNodes() && !narrowed.NodeNames.Has(name) {
			reasons[name] = "left out before filtering"
			continue
		}
		if status.IsSuccess() {
			status = profile.RunFilterPluginsWithNominatedPods(ctx, state, pod, node)
		}
		if status.IsSuccess() {
			feasible = append(feasible, name)
		} else {
			reasons[name] = status.Plugin() + ": " + status.Message()
		}
	}
	slices.Sort(feasible)
	return feasible, reasons
}
