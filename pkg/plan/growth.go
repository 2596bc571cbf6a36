package plan

import "github.com/outrigger-autoscaler/outrigger/pkg/model"

// Growth is a scale-up plan. It is immutable.
type Growth struct {
	// Increases is sorted by group.
	Increases []Increase
	// Needs accounts for every pod that was considered.
	Needs []Need
}

// Increase is a number of nodes to add to a group.
type Increase struct {
	Group string
	Nodes int
	// Pods is the pods expected to run on them.
	Pods []*model.Pod
}

// Need is pending pods that are alike and share an outcome.
type Need struct {
	Pods    []*model.Pod
	Outcome Outcome
	// Group is where they are expected to run, for AwaitsNode and GetsNode.
	Group string
	// Obstacles says why each group cannot serve them, for Unserved.
	Obstacles []Obstacle
}

// Outcome is what a plan does for a pod.
type Outcome string

// The outcomes.
const (
	FitsNow    Outcome = "fits-existing-node"
	AwaitsNode Outcome = "node-on-its-way"
	GetsNode   Outcome = "needs-new-node"
	Unserved   Outcome = "no-group-can-help"
	Delayed    Outcome = "delayed"
	Ignored    Outcome = "ignored"
)

// Obstacle is why a group cannot serve a kind of pod.
type Obstacle struct {
	Group string
}
