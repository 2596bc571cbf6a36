package plan

import "github.com/outrigger-autoscaler/outrigger/pkg/model"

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

// Swap replaces nodes by a cheaper set.
type Swap struct {
	// Remove is sorted by name.
	Remove []string
	// Add is empty if the nodes that stay have room enough.
	Add []Increase
	// Saving is per hour.
	Saving float64
}
