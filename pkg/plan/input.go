// Package plan decides which nodes to add and which to remove, and gives the reason for each answer.
// It is pure: the same input gives the same plan, and the cluster is left as it was found.
package plan

import (
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/nodetemplate"
)

// Input is everything that a plan depends on.
type Input struct {
	Now     time.Time
	Config  *Config
	Cluster *model.Cluster
	// Groups is sorted by name. A node in none of them can take pods but is never removed.
	Groups []*Group
	// Leaving names the nodes that are being drained or are about to end, in order. They take no pods,
	// are in no group's Nodes, and the pods still on them need room elsewhere.
	Leaving []string
	// Headroom is pods that do not exist but for which room is kept, after every real pod.
	Headroom []*model.Pod
	// Priorities is the priority expander's ConfigMap, highest first; nil if absent or invalid.
	Priorities []PriorityTier
	// Self is the autoscaler's own pod.
	Self model.PodKey
	// Seed drives the random expander.
	Seed uint64
}

// Group is what a plan needs to know of an Auto Scaling group. It counts nodes, not capacity units.
type Group struct {
	Name string
	// Template is nil if the group's node is unknown; Closed then says why.
	Template *nodetemplate.Template
	Removal  RemovalOptions
	// Nodes is the group's Nodes that have finished starting, whether ready or not, sorted by name.
	Nodes []Member
	// Upcoming is the capacity on its way.
	Upcoming []Upcoming
	// Debt is the nodes that were asked for and that AWS is failing to launch. They are no capacity,
	// but count against the cluster's limits. An increase adopts them first.
	Debt int
	// Room is the largest increase that the group's maximum allows, Debt included.
	Room int
	// Spare is the number of nodes that its minimum lets go.
	Spare int
	// Closed, if set, is why the group may not grow now.
	Closed *Hold
	// Frozen, if set, is why none of its nodes may be found unneeded now.
	Frozen *Hold
	// Unhelpful holds, by Kind.Hash, the kinds of pod for which a node of this group was bought in
	// vain, and until when it is not tried for them again.
	Unhelpful map[uint64]time.Time
	// Rebalances is true if AWS evens out the group's zones by ending instances of its own choice.
	Rebalances bool
}

// Member is a node of a group.
type Member struct {
	Name string
	// ListPrice and Price are per hour, as in Template, for the node's own instance type.
	ListPrice, Price float64
	// Estimated is true if the price is a guess.
	Estimated bool
	// UnneededSince is when earlier plans first found the node unneeded; zero if the last did not.
	UnneededSince time.Time
	// Retiring nodes are being replaced, so they may go whatever their utilization.
	Retiring bool
	// Reserved nodes were bought to replace others, and stay until that is over.
	Reserved bool
}

// Upcoming is a node that is requested, launched, or registered but not usable yet.
type Upcoming struct {
	// Zone is empty until the instance exists.
	Zone string
	// Node is empty until it has registered. The template then stands in for that Node, which keeps
	// the pods already bound to it.
	Node  string
	Since time.Time
}

// Hold is a reason from outside the planner for which a group may not change.
type Hold struct {
	Code   HoldCode
	Detail string
	Until  time.Time // zero if no end is known
}

// HoldCode is the kind of a Hold.
type HoldCode string

// The kinds.
const (
	BackedOff       HoldCode = "backoff"
	SharedShortage  HoldCode = "shared-shortage"
	Unhealthy       HoldCode = "unhealthy"
	UnknownNode     HoldCode = "unknown-node"
	LaunchSuspended HoldCode = "launch-suspended"
	Paused          HoldCode = "paused"
	Updating        HoldCode = "updating"
	Stale           HoldCode = "stale"
	Disabled        HoldCode = "disabled"
	Cooldown        HoldCode = "cooldown"
)
