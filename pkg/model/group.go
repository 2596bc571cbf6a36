package model

import (
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/catalog"
	"github.com/outrigger-autoscaler/outrigger/pkg/diagnosis"
)

// Group is an Auto Scaling group as one read showed it.
type Group struct {
	Name string
	// Min, Max and Desired count capacity units, which are instances unless the group uses weights.
	// Bounds given with --nodes are already applied.
	Min, Max, Desired int
	Zones, Subnets    []string
	Tags              map[string]string
	// Instances leaves out warm pool members, and is sorted by id.
	Instances []Instance
	// Revision changes whenever something in the group itself changes that its Definition or its
	// template depends on.
	Revision uint64
	// The processes that matter here, when suspended.
	LaunchSuspended, RebalanceSuspended bool
}

// Instance is a member of a group.
type Instance struct {
	ID, Type, Zone string
	Units          int // at least 1
	State          InstanceState
	Protected      bool // from scale-in
	// Outdated instances were launched from another template or version than the group now names.
	Outdated bool
}

// InstanceState sorts AWS's lifecycle states by what they mean for capacity.
type InstanceState uint8

// The states. An unknown lifecycle state counts as Active.
const (
	// Active instances are pending or in service, and fill desired capacity.
	Active InstanceState = iota
	// Ending instances are terminating or detaching.
	Ending
	// Standby instances were set aside by an operator, and fill no desired capacity.
	Standby
)

// Definition is what a group launches, gathered from its launch template, its image, its managed node
// group and the catalogue.
type Definition struct {
	Types []LaunchType
	// Spot is true if new instances are bought, at least in part, on the Spot market.
	Spot bool
	// Updating is true during a managed update or an instance refresh.
	Updating bool
	// Notes says what could not be read, such as for want of an optional permission.
	Notes []string
}

// LaunchType is one instance type that a group may launch.
type LaunchType struct {
	catalog.InstanceType
	Units    int
	OnDemand catalog.Price
}

// Launch is one attempt of a group to start an instance.
type Launch struct {
	At time.Time
	// Cause is empty unless the attempt failed.
	Cause LaunchCause
	// Message is in AWS's own words.
	Message string
	// Type and Zone are set where the message names them.
	Type, Zone string
}

// LaunchCause is why a group gave no node.
type LaunchCause string

// The causes. The last three come from Outrigger's own observation, not from an activity.
const (
	NoCapacity   LaunchCause = "capacity"
	OverQuota    LaunchCause = "quota"
	SubnetFull   LaunchCause = "subnet"
	BadTemplate  LaunchCause = "template"
	OtherFailure LaunchCause = "other"
	ResizeFailed LaunchCause = "resize-refused"
	TimedOut     LaunchCause = "timeout"
	NeverJoined  LaunchCause = "never-joined"
)

// Failure is why a call to AWS or to the API server did not succeed.
type Failure struct {
	Class         FailureClass
	Code, Message string
	// Problem is the proxy's diagnosis, if it gave one.
	Problem *diagnosis.Problem
}

func (f *Failure) Error() string { return f.Code + ": " + f.Message }

// FailureClass says what may be concluded from a failure.
type FailureClass uint8

// The classes.
const (
	// Unknown means that the call may have taken effect.
	Unknown FailureClass = iota
	// Transient means that it had no effect and may succeed later: throttling, a conflict, a
	// disruption budget, no credentials, no connection.
	Transient
	// Rejected means that it had no effect and that repeating it will not help.
	Rejected
	// Gone means that its object does not exist.
	Gone
)
