package fit

import "github.com/outrigger-autoscaler/outrigger/pkg/model"

// checkResources does not look at a resource that is not requested, even on an overcommitted node.
func checkResources(q *Query, h *Host, why *Refusal) bool {
	want, all, used := &q.Kind.Requests, &h.Node.Allocatable, &h.Requested
	if !enough(model.CPU, want.MilliCPU, all.MilliCPU-used.MilliCPU, why) ||
		!enough(model.Memory, want.Memory, all.Memory-used.Memory, why) ||
		!enough(model.Storage, want.Storage, all.Storage-used.Storage, why) {
		return false
	}
	if used.Pods >= all.Pods {
		return why.set(PodCount, "", used.Pods+1, all.Pods)
	}
	for _, a := range want.Extended {
		free := all.Get(a.Name) - used.Get(a.Name)
		if !q.devices.backs(a.Name, h) && !enough(a.Name, a.Value, free, why) {
			if free <= 0 {
				q.trial.runOut(shortageKey{rule: Resource, subject: a.Name}, h)
			}
			return false
		}
	}
	return true
}

func enough(name string, want, free int64, why *Refusal) bool {
	return want <= free || want == 0 || why.set(Resource, name, want, max(0, free))
}
