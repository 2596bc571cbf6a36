// Package nodetemplate works out the node that a group's next instance will become.
package nodetemplate

import (
	"github.com/outrigger-autoscaler/outrigger/pkg/catalog"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// Config holds the flags that bear on templates and on when a node counts as usable.
type Config struct {
	StartupTaints, StartupTaintPrefixes, StatusTaints []string
	// ScaleFromUnschedulable lets a cordoned node stand for its group.
	ScaleFromUnschedulable bool
}

// Template is what every new node of a group can be counted on to offer. It is immutable.
type Template struct {
	// Nodes has one node for each of the group's zones, in their order, without name or hostname label.
	Nodes []*model.Node
	// StaticPods is what the kubelet runs by itself. DaemonSets are not included.
	StaticPods model.Resources
	// Type is the instance type planned on, and Units the capacity units to request for one node.
	Type  string
	Units int
	// ListPrice is the On-Demand price of a node, and Price what it really costs: the Spot price, or a
	// stated discount. A price tag sets both.
	ListPrice, Price catalog.Price
	Burstable, Spot  bool
	// Learned is true once a real node has corrected the template.
	Learned  bool
	Figures  []Figure
	Warnings []string
}

// Figure is one fact of a template and where it came from.
type Figure struct{ Name, Value, Source string }
