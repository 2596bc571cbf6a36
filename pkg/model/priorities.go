package model

// Where the priority expander's tiers are written, in the autoscaler's namespace.
const (
	PriorityConfigMap = "cluster-autoscaler-priority-expander"
	PrioritiesKey     = "priorities"
)
