package plan

import (
	"regexp"
	"time"
)

// Config holds the flags that bear on planning. Fields are named after their flags.
type Config struct {
	// Expanders is the chain to follow; empty means the cheapest fleet at On-Demand list prices.
	Expanders []Expander
	Balance   Balance
	Limits    Limits

	MaxNodesPerScaleUp       int
	NewPodScaleUpDelay       time.Duration
	ExpendablePriorityCutoff int32
	// Pods of BypassedSchedulers count before they are refused. If AllowedSchedulers is not empty,
	// other schedulers' pods are ignored.
	BypassedSchedulers, AllowedSchedulers []string

	// Removal is the default for groups whose tags say nothing else.
	Removal                     RemovalOptions
	ScaleDownUnready            bool
	IgnoreMirrorPodsUtilization bool
	SkipSystemPods              bool
	SkipLocalStorage            bool
	SkipCustomControllerPods    bool
	MinReplicaCount             int
	SystemPodTimeout            time.Duration

	Consolidation Consolidation
}

// Expander is a way to choose among groups, by the name that --expander gives it.
type Expander string

// The expanders.
const (
	Price      Expander = "price"
	Priority   Expander = "priority"
	LeastWaste Expander = "least-waste"
	MostPods   Expander = "most-pods"
	LeastNodes Expander = "least-nodes"
	Random     Expander = "random"
)

// PriorityTier is one entry of the priority expander's ConfigMap.
type PriorityTier struct {
	Priority int
	Groups   []*regexp.Regexp
}

// Balance says whether similar groups grow together, and what counts as similar.
type Balance struct {
	Enabled                                  bool
	IgnoreLabels, Labels                     []string
	MemoryRatio, AllocatableRatio, FreeRatio float64
}

// Limits bounds the whole cluster, unmanaged nodes included.
type Limits struct {
	Nodes            int // 0 means no limit
	Cores, MemoryGiB Range
	GPUs             map[string]Range // by the accelerator label's value
}

// Range is inclusive. Its minimum only stops scale-down.
type Range struct{ Min, Max int64 }

// RemovalOptions is the part of the configuration that a group's tags may override.
type RemovalOptions struct {
	UtilizationThreshold, GPUUtilizationThreshold float64
	UnneededTime, UnreadyTime                     time.Duration
	IgnoreDaemonSetsUtilization                   bool
}

// Consolidation says whether and when working nodes are replaced by cheaper ones.
type Consolidation struct {
	Enabled bool
	// MinSaving is the share of the replaced nodes' price that a swap must save.
	MinSaving float64
	// MaxNodes is how many nodes one swap may remove.
	MaxNodes int
	// Windows is when a swap may start; empty means always.
	Windows []Window
}

// Window is a daily stretch of time in UTC. It runs past midnight when Until is not after From.
type Window struct {
	Days        [7]bool // by the time.Weekday on which it starts
	From, Until time.Duration
}
