package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/fit"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// Recheck returns nil if the removal of a leaving node is still safe and wise. Pending pods, and those of
// the nodes before it in Leaving, have first claim on the room elsewhere. Once evictions have begun, an
// exhausted budget only paces the drain.
func Recheck(in *Input, node string, evicting bool) *Kept {
	host := in.Cluster.Host(node)
	if host == nil {
		return nil
	}
	c := &candidate{Removal: Removal{Node: node}, node: host.Node}
	c.Pods, _, _ = Evictions(in, host.Pods)
	c.movers = moversOf(c.Pods)
	reason := in.leavingBlocker(host, c.Pods, evicting)
	if reason == nil {
		reason = in.leavingNeeded(c)
	}
	if reason == nil {
		return nil
	}
	return new(c.keep(reason))
}

func (in *Input) leavingBlocker(host *model.Host, applications []*model.Pod, evicting bool) *Kept {
	if host.Node.ScaleDownDisabled {
		return &Kept{Code: KeepAnnotated}
	}
	if kept := in.blocker(host.Pods); kept != nil {
		return kept
	}
	if kept := stillWorking(applications); kept != nil {
		return kept
	}
	switch {
	case evicting:
		return in.budgetBlocker(host.Pods, everyBudget)
	case len(in.Leaving) > 1:
		return in.budgetBlocker(host.Pods, in.recoveringBudgets())
	}
	return in.budgetBlocker(host.Pods, noBudget)
}

// leavingNeeded says so if a pod, or the headroom, has no room without the node.
func (in *Input) leavingNeeded(c *candidate) *Kept {
	if len(c.movers)+len(in.Cluster.Unbound())+len(in.Headroom) == 0 {
		return nil
	}
	// First fit is quick, but can miss a placement that the scheduler finds.
	if in.neededBy(c, firstFit) == nil {
		return nil
	}
	return in.neededBy(c, asScheduler)
}

func (in *Input) neededBy(c *candidate, choose chooser) *Kept {
	e := newEvacuation(in, nil)
	host := e.trial.Host(c.Node)
	e.trial.Close(host)
	before := in.Leaving
	if i := slices.Index(before, c.Node); i >= 0 {
		before = before[:i]
	}
	unseated := e.seatClaims(before, choose)
	if pod := e.firstToUse(host, c, unseated); pod != nil {
		return &Kept{Code: KeepPendingPod, Pod: pod}
	}
	mark := e.trial.Mark()
	_, unkept := e.seat(slices.SortedStableFunc(slices.Values(in.Headroom), bulkierFirst), firstFit, Kept{})
	if pod := e.firstToUse(host, c, unkept); pod != nil {
		return &Kept{Code: KeepHeadroom, Pod: pod}
	}
	e.trial.Revert(mark)
	e.lift(host, c.Pods)
	if failed, ok := e.placeAll(e.movesOf(c.movers), choose, nil); !ok {
		return e.noRoom(KeepNoRoom, failed)
	}
	if e.seatHeadroom(); len(e.headroom) < len(in.Headroom)-len(unkept) {
		return &Kept{Code: KeepHeadroom, Pod: in.Headroom[0]}
	}
	return nil
}

// firstToUse finds a pod that would run on a leaving node if the drain were given up.
func (e *evacuation) firstToUse(host *fit.Host, c *candidate, pods []*model.Pod) *model.Pod {
	if len(pods) == 0 || !c.node.Ready {
		return nil
	}
	defer e.trial.Revert(e.trial.Mark())
	for _, pod := range c.Pods {
		if pod.Deleted != 0 {
			e.trial.Unplace(pod, host)
		}
	}
	restored := e.trial.Replace(host, restoredNode(c.node), model.Resources{})
	e.trial.Reopen(restored)
	for _, m := range e.movesOf(pods) {
		if m.query.Unmodelled() == "" && m.query.Fits(restored) {
			return m.pod
		}
	}
	return nil
}

// restoredNode is a node without the marks of its removal.
func restoredNode(node *model.Node) *model.Node {
	restored := *node
	restored.Cordoned = node.Cordoned && !node.OwnCordon
	restored.Taints = slices.DeleteFunc(slices.Clone(node.Taints), func(taint corev1.Taint) bool {
		return taint.Key == model.RemovalTaint || taint.Key == corev1.TaintNodeUnschedulable && !restored.Cordoned
	})
	return &restored
}
