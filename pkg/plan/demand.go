package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// excuse is why an unbound pod asks for no node.
type excuse uint8

const (
	noExcuse excuse = iota
	isDeleted
	isGated
	isDaemon
	isExpendable
	hasOtherScheduler
	isUntried
	isNominated
	isTooYoung
)

// triage sorts the unbound pods into those that ask for a node and those that do not.
type triage struct {
	in *Input
	// refused holds, by hash, the kinds of which the scheduler has refused a pod. It refuses them one at
	// a time, and will refuse their identical siblings too.
	refused map[uint64]bool
	// behind is true while the default scheduler is refusing its way through a long queue.
	behind bool
}

const (
	// Backlog is the number of untried pods from which a scheduler that is refusing pods counts as behind.
	// It refuses only a hundred or two a second.
	Backlog = 50
	// stillRefusing is how recent its last refusal must be. Refusals are stamped in whole seconds.
	stillRefusing = 3 * time.Second
)

func newTriage(in *Input) triage {
	t := triage{in: in, refused: map[uint64]bool{}}
	untried, latest := 0, model.Instant(0)
	for _, pod := range in.Cluster.Unbound() {
		if pod.Refused != 0 && pod.Deleted == 0 && pod.Nominated == "" {
			t.refused[pod.Kind.Hash] = true
		}
		if schedulerOf(pod) == corev1.DefaultSchedulerName && !pod.Gated {
			if latest = max(latest, pod.Refused); pod.Refused == 0 {
				untried++
			}
		}
	}
	t.behind = untried >= Backlog && in.Now.Sub(latest.Time()) <= stillRefusing
	return t
}

// foreseeable reports whether the simulation can say what the scheduler will once it reaches the pod.
// Claims are left out, since they may be bound or allocated by then.
func (t triage) foreseeable(pod *model.Pod) bool {
	return t.behind && schedulerOf(pod) == corev1.DefaultSchedulerName && pod.Kind.Unmodelled == "" && len(pod.Claims())+len(pod.Devices()) == 0
}

func (t triage) excuse(pod *model.Pod) excuse {
	config, scheduler := t.in.Config, schedulerOf(pod)
	switch {
	case pod.Deleted != 0:
		return isDeleted
	case pod.Gated:
		return isGated
	case pod.Traits.Daemon:
		return isDaemon
	case config.expendable(pod):
		return isExpendable
	case !config.serves(pod):
		return hasOtherScheduler
	case pod.Nominated != "" && t.in.Cluster.Host(pod.Nominated) != nil && !slices.Contains(t.in.Leaving, pod.Nominated):
		return isNominated
	case pod.Refused == 0 && !t.refused[pod.Kind.Hash] && !t.foreseeable(pod) && !slices.Contains(config.BypassedSchedulers, scheduler):
		return isUntried
	case config.delay(pod) > 0 && t.in.Now.Before(config.delayEnd(pod)):
		return isTooYoung
	}
	return noExcuse
}

func schedulerOf(pod *model.Pod) string {
	return cmp.Or(pod.Kind.Scheduler, corev1.DefaultSchedulerName)
}

// serves reports whether nodes are bought for the pods of this pod's scheduler.
func (c *Config) serves(pod *model.Pod) bool {
	return len(c.AllowedSchedulers) == 0 || slices.Contains(c.AllowedSchedulers, schedulerOf(pod))
}

func (c *Config) delay(pod *model.Pod) time.Duration {
	return max(c.NewPodScaleUpDelay, pod.Traits.ScaleUpDelay)
}

func (c *Config) delayEnd(pod *model.Pod) time.Time { return pod.Created.Time().Add(c.delay(pod)) }

// sort returns the pods that ask for a node now, and records the others in the plan.
func (t triage) sort(growth *Growth) []*model.Pod {
	type likeness struct {
		kind   uint64
		excuse excuse
		delay  time.Duration
		node   string
	}
	var wanted []*model.Pod
	index := map[likeness]int{}
	for _, pod := range t.in.Cluster.Unbound() {
		e := t.excuse(pod)
		if e == noExcuse {
			wanted = append(wanted, pod)
			continue
		}
		if e == isTooYoung {
			growth.wakeAt(t.in.Config.delayEnd(pod))
		}
		key := likeness{pod.Kind.Hash, e, pod.Traits.ScaleUpDelay, pod.Nominated}
		if i, known := index[key]; known {
			growth.Needs[i].Pods = append(growth.Needs[i].Pods, pod)
		} else {
			index[key], growth.Needs = len(growth.Needs), append(growth.Needs, t.explain(pod, e))
		}
	}
	return wanted
}

func (t triage) explain(pod *model.Pod, e excuse) Need {
	config, need := t.in.Config, Need{Pods: []*model.Pod{pod}, Outcome: Ignored}
	switch e {
	case isDeleted:
		need.Detail = "it is being deleted"
	case isGated:
		need.Detail = "it has scheduling gates, so the scheduler does not try it"
		need.Remedy = "remove spec.schedulingGates, or wait for the controller that set them"
	case isDaemon:
		need.Detail = "it belongs to a DaemonSet, so no other node would help it"
		need.Remedy = "give the DaemonSet a priority class that lets it preempt, or lower its requests"
	case isExpendable:
		need.Detail = fmt.Sprintf("its priority, %d, is below the cutoff of %d", pod.Kind.Priority, config.ExpendablePriorityCutoff)
		need.Remedy = "raise its priority, or lower --expendable-pods-priority-cutoff"
	case hasOtherScheduler:
		need.Detail = fmt.Sprintf("its scheduler, %q, is not one of those allowed", schedulerOf(pod))
		need.Remedy = "add it to --allowed-scheduler-names"
	case isUntried:
		need.Detail = fmt.Sprintf("its scheduler, %q, has not found it unschedulable", schedulerOf(pod))
		need.Remedy = "if that lasts, check that the scheduler runs, or add it to --bypassed-scheduler-names"
	case isNominated:
		need.Outcome, need.Node = FitsNow, pod.Nominated
	case isTooYoung:
		need.Outcome, need.Until = Delayed, config.delayEnd(pod)
		need.Detail = fmt.Sprintf("it is younger than its scale-up delay of %s", config.delay(pod))
		need.Remedy = "shorten --new-pod-scale-up-delay, or the pod's cluster-autoscaler.kubernetes.io/pod-scale-up-delay annotation"
	case noExcuse:
	}
	return need
}
