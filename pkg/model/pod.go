// Package model holds what the autoscaler knows of the cluster and of its Auto Scaling groups, as
// compact records. Records are immutable: a change replaces one, so a published view may point at them.
package model

import "time"

// Instant is a time in Unix seconds, the API's own precision, at a third the size of a time.Time.
// Zero means never.
type Instant int64

// Time converts the instant.
func (i Instant) Time() time.Time { return time.Unix(int64(i), 0).UTC() }

// PodKey names a pod.
type PodKey struct{ Namespace, Name string }

func (k PodKey) String() string { return k.Namespace + "/" + k.Name }

// Pod is an unfinished pod. Whatever replicas have in common is shared through pointers.
type Pod struct {
	PodKey
	UID  string
	Node string // empty until bound
	// Nominated is the node that the scheduler means to bind the pod to.
	Nominated string
	Kind      *Kind
	Traits    *Traits
	Created   Instant
	// Refused is when the scheduler marked the pod unschedulable.
	Refused Instant
	// Deleted is the deletion timestamp: the end of the pod's grace period.
	Deleted Instant
	Ready   bool
	// Gated pods are never tried by the scheduler, so they are no demand.
	Gated bool
}

// Kind is everything that decides where a pod can run.
type Kind struct {
	// Hash identifies the content, and is the same in every process.
	Hash      uint64
	Requests  Resources
	Priority  int32
	Scheduler string
	// Unmodelled names a scheduling feature in use that the simulation does not know.
	Unmodelled string
}

// Traits is everything that decides whether and how a pod may be moved or waited for.
type Traits struct {
	// Owner is the pod's controller; its Kind is empty for a bare pod.
	Owner Owner
	// Daemon is true of a DaemonSet's pods and of those annotated to count as such.
	Daemon, Mirror bool
	SafeToEvict    SafeToEvict
	// EvictDaemon is the annotation that overrides the DaemonSet eviction flags.
	EvictDaemon Choice
	// LocalVolume names a volume whose data would be lost and which no annotation gives up.
	LocalVolume  string
	Grace        time.Duration
	ScaleUpDelay time.Duration
	// Mistake describes an annotation that could not be understood.
	Mistake string
}

// Owner names a controller in the pod's namespace.
type Owner struct{ Kind, Name string }

// SafeToEvict is the value of the annotation of that name.
type SafeToEvict uint8

// The annotation's values.
const (
	EvictUnstated SafeToEvict = iota
	EvictSafe
	EvictNever
	EvictOnCompletion
)

// Choice is a yes or no that may be left unsaid.
type Choice uint8

// The choices.
const (
	Unsaid Choice = iota
	Yes
	No
)
