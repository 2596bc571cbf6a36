package plan

import (
	"fmt"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// Kept is a node that must stay, and why.
type Kept struct {
	Node, Group string
	Utilization float64
	Code        KeepCode
	// Pod is the pod that keeps the node, if one does.
	Pod *model.Pod
	// Until is when the reason lapses by itself, if it does.
	Until time.Time
	// Subject names what the code speaks of: a resource, budget, volume, feature, zone or other node.
	Subject string
	// Have is the figure found and Limit the one that it is held against; see the codes.
	Have, Limit float64
	// Hold is set for KeepFrozen.
	Hold *Hold
	// Refusal is why Subject, the node that comes closest, does not take Pod.
	Refusal string
}

// KeepCode is the kind of reason for which a node stays.
type KeepCode string

// The reasons that lie in the node or its group.
const (
	KeepFrozen         KeepCode = "group-frozen"
	KeepAnnotated      KeepCode = "scale-down-disabled"
	KeepSuspended      KeepCode = "suspended"
	KeepReserved       KeepCode = "replacement"
	KeepUnready        KeepCode = "unready-disabled"
	KeepBusy           KeepCode = "utilization"     // the share in use and the threshold
	KeepGroupMinimum   KeepCode = "group-minimum"   // no figures
	KeepClusterMinimum KeepCode = "cluster-minimum" // what would be left and the minimum
	KeepZoneBalance    KeepCode = "zone-balance"    // the nodes in its zone and in the fullest
)

// The reasons that lie in one of its pods.
const (
	KeepControllerGone   KeepCode = "controller-gone"
	KeepFewReplicas      KeepCode = "few-replicas" // the replicas and the minimum
	KeepBarePod          KeepCode = "no-controller"
	KeepCustomController KeepCode = "custom-controller"
	KeepNotSafeToEvict   KeepCode = "not-safe-to-evict"
	KeepLocalStorage     KeepCode = "local-storage"
	KeepSystemPod        KeepCode = "system-pod"
	KeepBudget           KeepCode = "disruption-budget"
	KeepManyBudgets      KeepCode = "overlapping-budgets"
	KeepUnmodelled       KeepCode = "unmodelled-pod"
	KeepComesBack        KeepCode = "tolerates-every-taint"
	KeepAutoscaler       KeepCode = "autoscaler"
)

// The reasons that lie in the room left elsewhere.
const (
	KeepNoRoom      KeepCode = "no-room"
	KeepTightFit    KeepCode = "tight-fit"
	KeepDestination KeepCode = "destination"
	KeepPendingPod  KeepCode = "pending-pod"
	KeepHeadroom    KeepCode = "headroom"
)

// The reasons for which an unneeded node's removal does not start yet.
const (
	KeepRunningToEnd KeepCode = "on-completion"
	KeepBudgetInUse  KeepCode = "budget-in-use" // the disruptions left and those needed
	KeepQueued       KeepCode = "queued"
)

const annotationPrefix = "cluster-autoscaler.kubernetes.io/"

// String says why the node stays, as a clause that can follow "because".
func (k Kept) String() string {
	cause, _ := k.words()
	return cause
}

// Remedy says what would change the answer.
func (k Kept) Remedy() string {
	_, remedy := k.words()
	return remedy
}

func (k Kept) words() (cause, remedy string) {
	if k.Pod == nil {
		return k.nodeWords()
	}
	if cause, remedy = k.podWords(); cause != "" {
		return cause, remedy
	}
	return k.roomWords()
}

func (k Kept) nodeWords() (cause, remedy string) {
	switch k.Code {
	case KeepFrozen:
		return k.frozenWords()
	case KeepAnnotated:
		return "it is annotated " + annotationPrefix + "scale-down-disabled=true", "remove the annotation"
	case KeepSuspended:
		return "it is suspended", "resume the node"
	case KeepReserved:
		return "it was bought to replace dearer nodes", "wait until they are gone"
	case KeepUnready:
		return "it is not ready, and unready nodes are not removed", "repair the node, or set --scale-down-unready-enabled=true"
	case KeepBusy:
		return fmt.Sprintf("%.1f%% of its %s is requested, above the threshold of %.4g%%", 100*k.Have, k.Subject, 100*k.Limit),
			"lower its pods' requests, raise the group's utilization threshold, or turn on --consolidation"
	case KeepGroupMinimum:
		return fmt.Sprintf("group %s would fall below its minimum size", k.Group), "lower the group's minimum size"
	case KeepClusterMinimum:
		return fmt.Sprintf("the cluster would be left with %.6g %s, below its minimum of %.6g", k.Have, k.Subject, k.Limit),
			"lower the minimum in --cores-total, --memory-total or --gpu-total"
	case KeepZoneBalance:
		return fmt.Sprintf("group %s has %.0f nodes in %s and %.0f in another zone, and AWS would end a working node to even them out", k.Group, k.Have, k.Subject, k.Limit),
			"suspend the group's AZRebalance process, or use one group for each zone"
	case KeepQueued:
		return "as many removals as allowed are under way", "wait, or raise " + k.Subject
	}
	return string(k.Code), ""
}

func (k Kept) frozenWords() (cause, remedy string) {
	cause = fmt.Sprintf("scale-down of group %s is on hold (%s)", k.Group, k.Hold.Code)
	if k.Hold.Detail != "" {
		cause += ": " + k.Hold.Detail
	}
	switch k.Hold.Code {
	case Paused:
		return cause, "run autoscaler resume"
	case Disabled:
		return cause, "set --scale-down-enabled=true"
	case Cooldown:
		return cause, "wait, or shorten the --scale-down-delay-after flags"
	case Updating:
		return cause, "wait for the update to end"
	}
	return cause, "see autoscaler status for the group's health and access to AWS"
}

func (k Kept) podWords() (cause, remedy string) {
	const giveUp = "annotate the pod " + annotationPrefix + "safe-to-evict=true"
	pod, owner := "pod "+k.Pod.String(), k.Pod.Traits.Owner
	switch k.Code {
	case KeepControllerGone:
		return fmt.Sprintf("%s belongs to %s %s, which no longer exists", pod, owner.Kind, owner.Name), "delete the pod"
	case KeepFewReplicas:
		return fmt.Sprintf("%s belongs to %s %s, whose %.0f replicas are fewer than the minimum of %.0f", pod, owner.Kind, owner.Name, k.Have, k.Limit),
			"add replicas, or lower --min-replica-count"
	case KeepBarePod:
		return pod + " has no controller to recreate it", "delete the pod, run it under a controller, or " + giveUp
	case KeepCustomController:
		return fmt.Sprintf("%s belongs to a %s, which is not known to recreate it", pod, owner.Kind),
			"set --skip-nodes-with-custom-controller-pods=false, or " + giveUp
	case KeepNotSafeToEvict:
		return pod + " is annotated " + annotationPrefix + "safe-to-evict=false", "remove the annotation, or wait for the pod to end"
	case KeepLocalStorage:
		return fmt.Sprintf("%s would lose the data in its volume %s", pod, k.Subject),
			"list the volume in the pod's annotation " + annotationPrefix + "safe-to-evict-local-volumes, or set --skip-nodes-with-local-storage=false"
	case KeepSystemPod:
		return pod + " is a young system pod with no disruption budget",
			"wait, give it a PodDisruptionBudget, or set --skip-nodes-with-system-pods=false"
	case KeepBudget:
		return fmt.Sprintf("budget %s allows no disruption of %s", k.Subject, pod), "make the budget's pods ready, add a replica, or loosen the budget"
	case KeepManyBudgets:
		return fmt.Sprintf("%s falls under several budgets (%s), so the API server refuses to evict it", pod, k.Subject), "make only one budget select the pod"
	case KeepBudgetInUse:
		return fmt.Sprintf("budget %s has %.0f disruptions left, and it takes %.0f to move %s and its like", k.Subject, k.Have, k.Limit, pod),
			"wait for the pods that are being moved to become ready, or loosen the budget"
	case KeepUnmodelled:
		return fmt.Sprintf("%s uses %s, so it is not known where else it could run", pod, k.Subject), "move the pod yourself, with kubectl drain"
	case KeepComesBack:
		return pod + " tolerates every taint, so the scheduler would put it back on the node during a drain", "name the taints that the pod tolerates"
	case KeepRunningToEnd:
		return pod + " is annotated " + annotationPrefix + "safe-to-evict=on-completion and still runs", "wait for the pod to end"
	}
	return "", ""
}

func (k Kept) roomWords() (cause, remedy string) {
	pod, closest := "pod "+k.Pod.String(), ""
	if k.Refusal != "" {
		closest = fmt.Sprintf(" (closest is %s: %s)", k.Subject, k.Refusal)
	}
	switch k.Code {
	case KeepAutoscaler:
		return "the autoscaler's own " + pod + " has no other place to run" + closest, "run the autoscaler on a node that stays anyway, or on Fargate"
	case KeepTightFit:
		return "the scheduler may spread its pods so that " + pod + " finds no room" + closest, "free more room on another node"
	case KeepDestination:
		return fmt.Sprintf("it is to take %s from node %s, which goes first", pod, k.Subject), "free room on other nodes"
	case KeepPendingPod:
		return "its room is needed for the pending " + pod, "wait for the pod to be scheduled, or delete it"
	case KeepHeadroom:
		return fmt.Sprintf("its room is kept free for CapacityBuffer %s/%s", k.Pod.Namespace, k.Pod.Traits.Owner.Name), "make the buffer smaller"
	}
	return pod + " fits on no node that stays" + closest, "free room on another node, lower the pod's requests, or relax its placement rules"
}
