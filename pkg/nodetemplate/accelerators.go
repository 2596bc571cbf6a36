package nodetemplate

import "github.com/outrigger-autoscaler/outrigger/pkg/model"

// Accelerators returns the resource under which a node offers its GPUs or the like, the value of its
// accelerator label, and their number. The resource is empty for a node that neither has nor promises any.
func Accelerators(n *model.Node) (resource, kind string, count int64) {
	kind, labelled := n.Labels[acceleratorLabel]
	if len(n.Allocatable.Extended) > 0 {
		for _, name := range acceleratorResources {
			if count = n.Allocatable.Get(name); count > 0 {
				return name, kind, count
			}
		}
	}
	if labelled {
		resource = nvidiaGPU
	}
	return resource, kind, 0
}
