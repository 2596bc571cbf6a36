package plan

import (
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// Shrinkage is a scale-down plan. It is immutable.
type Shrinkage struct {
	// Unneeded is nodes that can all go together, the best removal first.
	Unneeded []Removal
	// Kept is every other node of a group.
	Kept []Kept
}

// Removal is a node whose pods all have room elsewhere.
type Removal struct {
	Node, Group string
	// Pods is those that must be evicted. The node is empty if there are none.
	Pods        []*model.Pod
	Utilization float64
	Unready     bool
}

// Kept is a node that must stay, and why.
type Kept struct {
	Node, Group string
	Utilization float64
	Code        KeepCode
	// Pod is the pod that keeps the node, if one does.
	Pod *model.Pod
	// Until is when the reason lapses by itself, if it does.
	Until time.Time
}

// KeepCode is the kind of reason for which a node stays.
type KeepCode string

// Swap replaces nodes by a cheaper set.
type Swap struct {
	Remove []string
	Add    []Increase
	// Saving is per hour.
	Saving float64
}
