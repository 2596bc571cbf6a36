package report

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/nodetemplate"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

// This file translates Outrigger's reasons into the label values that Cluster Autoscaler's alerts match on.

const (
	cloudProviderError = "cloudProviderError"
	apiCallError       = "apiCallError"
	timeout            = "timeout"
	unfulfilled        = "placeholder-cannot-be-fulfilled"
)

func failureReason(cause model.LaunchCause) string {
	switch cause {
	case model.ResizeFailed:
		return cloudProviderError
	case model.TimedOut, model.NeverJoined:
		return timeout
	default:
		return unfulfilled
	}
}

// The values of Cluster Autoscaler's enumeration of unremovable nodes that can occur here.
const (
	disabledByAnnotation = "1"
	unreadyDisabled      = "2"
	notUnneededLong      = "4"
	notUnreadyLong       = "5"
	groupAtMinimum       = "6"
	clusterAtMinimum     = "9"
	beingDeleted         = "10"
	notUnderutilized     = "11"
	otherReason          = "12"
	noPlaceForPods       = "14"
	blockedByPod         = "15"
	awaitsCompletion     = "18"
)

var unremovableReasons = map[plan.KeepCode]string{
	plan.KeepAnnotated: disabledByAnnotation, plan.KeepUnready: unreadyDisabled, plan.KeepBusy: notUnderutilized,
	plan.KeepGroupMinimum: groupAtMinimum, plan.KeepClusterMinimum: clusterAtMinimum, plan.KeepRunningToEnd: awaitsCompletion,

	plan.KeepNoRoom: noPlaceForPods, plan.KeepTightFit: noPlaceForPods, plan.KeepDestination: noPlaceForPods,
	plan.KeepPendingPod: noPlaceForPods, plan.KeepHeadroom: noPlaceForPods, plan.KeepAutoscaler: noPlaceForPods,

	plan.KeepControllerGone: blockedByPod, plan.KeepFewReplicas: blockedByPod, plan.KeepBarePod: blockedByPod,
	plan.KeepCustomController: blockedByPod, plan.KeepNotSafeToEvict: blockedByPod, plan.KeepLocalStorage: blockedByPod,
	plan.KeepSystemPod: blockedByPod, plan.KeepBudget: blockedByPod, plan.KeepManyBudgets: blockedByPod,
	plan.KeepBudgetInUse: blockedByPod, plan.KeepUnmodelled: blockedByPod, plan.KeepComesBack: blockedByPod,
}

// unremovableReason is empty for a node that is not counted.
func unremovableReason(n *control.NodeView) string {
	switch {
	case n.State == control.NodeBeingDeleted || n.Drain != "":
		return beingDeleted
	case n.Unneeded != nil && n.Unneeded.Removal.Unready:
		return notUnreadyLong
	case n.Unneeded != nil:
		return notUnneededLong
	case n.Kept != nil:
		return cmp.Or(unremovableReasons[n.Kept.Code], otherReason)
	}
	return ""
}

// IsBlocked reports whether a node is kept by something that an operator could change on it or on one of
// its pods, and not simply because it is needed.
func IsBlocked(k *plan.Kept) bool {
	switch unremovableReasons[k.Code] {
	case blockedByPod, awaitsCompletion, disabledByAnnotation:
		return true
	}
	return false
}

// resourceLimit is a bound on the whole cluster, with the name that each plan has for it.
type resourceLimit struct {
	reason  string
	growth  plan.ObstacleCode
	subject string
}

var resourceLimits = []resourceLimit{{"CpuResourceLimit", plan.CoreLimit, "cores"}, {"MemoryResourceLimit", plan.MemoryLimit, "memory"}}

func (l resourceLimit) stopsRemoval(n control.NodeView) bool {
	return n.Kept != nil && n.Kept.Code == plan.KeepClusterMinimum && strings.Contains(n.Kept.Subject, l.subject)
}

// heldBy reports whether some pod goes unserved with this obstacle in its way.
func heldBy(needs []plan.Need, code plan.ObstacleCode) bool {
	return slices.ContainsFunc(needs, func(n plan.Need) bool {
		return slices.ContainsFunc(n.Obstacles, func(o plan.Obstacle) bool { return o.Code == code })
	})
}

// gpuOf gives the two GPU labels of a node, which may be nil. Both are empty if it has no GPU.
func gpuOf(node *model.Node) (resource, name string) {
	if node == nil {
		return "", ""
	}
	if resource, name, _ = nodetemplate.Accelerators(node); resource == "" {
		return "", ""
	}
	return resource, cmp.Or(name, "generic")
}

// taintType names Kubernetes' and the autoscaler's own taints, and sorts the others into a few classes,
// so that users' keys cannot multiply the series.
func taintType(key string, config *nodetemplate.Config) string {
	const oldStartupPrefix = "ignore-taint.cluster-autoscaler.kubernetes.io/"
	switch key {
	case model.UnneededTaint, model.RemovalTaint, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable,
		corev1.TaintNodeMemoryPressure, corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeNetworkUnavailable,
		"node.cloudprovider.kubernetes.io/uninitialized", "node.cloudprovider.kubernetes.io/shutdown", "NodeWithImpairedVolumes":
		return key
	}
	switch {
	case strings.HasPrefix(key, oldStartupPrefix):
		return oldStartupPrefix
	case config.DeclaresStartup(key):
		return "startup-taint"
	case config.IsStatus(key):
		return "status-taint"
	}
	return "other"
}
