package control

import (
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// Decision is something that the controller did or found. Each is reported once, in the step in which
// its outcome became known.
type Decision struct {
	At   time.Time
	Kind DecisionKind
	// Message is a whole sentence with the reason and the figures.
	Message string

	Group, Instance string
	Node            *model.Node
	// Pods is those served by a scale-up, or moved by a removal.
	Pods []*model.Pod
	// Nodes is the number added or given up; From and To are desired capacity.
	Nodes, From, To int
	// Cause is set for ScaleUpRefused, LaunchFailed and StrayRemoved.
	Cause model.LaunchCause
	// Removal is set for RemovalStarted and Removed.
	Removal RemovalReason
	// Failure is the call that failed, if one did.
	Failure   *model.Failure
	RequestID string
	// Since is when the wait began that this decision ends: the first refusal of a pod served, or the
	// time from which a node was unneeded.
	Since time.Time
	// Object is set for Warned, as in Warning.
	Object string
}

// DecisionKind is the kind of a Decision.
type DecisionKind string

// The kinds.
const (
	ScaledUp         DecisionKind = "scaled-up"
	ScaleUpRefused   DecisionKind = "scale-up-refused" // AWS rejected the resize
	LaunchFailed     DecisionKind = "launch-failed"
	Withdrew         DecisionKind = "withdrew"
	WithdrawalFailed DecisionKind = "withdrawal-failed"
	PodsServed       DecisionKind = "pods-served" // pods for which nodes were bought are bound
	RemovalStarted   DecisionKind = "removal-started"
	RemovalAdopted   DecisionKind = "removal-adopted" // left by the previous leader
	Evicted          DecisionKind = "evicted"
	EvictionFailed   DecisionKind = "eviction-failed"
	Removed          DecisionKind = "removed"
	RemovalAbandoned DecisionKind = "removal-abandoned" // no longer wise
	RemovalFailed    DecisionKind = "removal-failed"
	StrayRemoved     DecisionKind = "stray-removed" // an instance that never registered
	StrayFailed      DecisionKind = "stray-removal-failed"
	Protection       DecisionKind = "protection" // scale-in protection set or lifted
	SwapStarted      DecisionKind = "swap-started"
	SwapEnded        DecisionKind = "swap-ended"
	ClusterUnhealthy DecisionKind = "cluster-unhealthy"
	AccessLost       DecisionKind = "aws-access-lost" // also when the diagnosis changes
	AccessRestored   DecisionKind = "aws-access-restored"
	Proposed         DecisionKind = "proposed" // in a dry run
	Warned           DecisionKind = "warning"
)

// RemovalReason is why a node is removed, in the words of Cluster Autoscaler's metric.
type RemovalReason string

// The reasons.
const (
	Empty         RemovalReason = "empty"
	Underutilized RemovalReason = "underutilized"
	Unready       RemovalReason = "unready"
)
