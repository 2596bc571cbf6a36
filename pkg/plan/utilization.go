package plan

import (
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/nodetemplate"
)

// utilization is the share of a node that is requested, in the resource that decides.
type utilization struct {
	resource         string
	share, threshold float64
}

// utilizationOf judges a node with devices by those alone, since they are what is paid for.
func (in *Input) utilizationOf(host *model.Host, options *RemovalOptions, devices deviceUse) utilization {
	requested, offered := in.countedResources(host, options)
	if gpu, _, _ := nodetemplate.Accelerators(host.Node); gpu != "" {
		return utilization{gpu, shareOf(requested.Get(gpu), offered.Get(gpu)), options.GPUUtilizationThreshold}
	}
	if published := in.Cluster.DeviceSlices(host.Node.Name); len(published) > 0 {
		return utilization{"busiest device pool", devices.busiest(published), options.UtilizationThreshold}
	}
	cpu, memory := shareOf(requested.MilliCPU, offered.MilliCPU), shareOf(requested.Memory, offered.Memory)
	if memory > cpu {
		return utilization{"memory", memory, options.UtilizationThreshold}
	}
	return utilization{"cpu", cpu, options.UtilizationThreshold}
}

// countedResources takes ignored daemons and mirror pods off both sides, as if the node were that much smaller.
func (in *Input) countedResources(host *model.Host, options *RemovalOptions) (requested, offered model.Resources) {
	requested, offered = host.Requested, host.Node.Allocatable
	for _, pod := range host.Pods {
		switch {
		case pod.Traits.Daemon && options.IgnoreDaemonSetsUtilization, pod.Traits.Mirror && in.Config.IgnoreMirrorPodsUtilization:
			requested, offered = requested.Sub(pod.Kind.Requests), offered.Sub(pod.Kind.Requests)
		case in.stuck(pod), in.roleOf(pod) == expendable:
			requested = requested.Sub(pod.Kind.Requests)
		}
	}
	return requested, offered
}

func shareOf(part, whole int64) float64 {
	if whole <= 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

// devicePool names a pool of devices, and deviceUse holds the names of those in use in each.
type (
	devicePool struct{ driver, name string }
	deviceUse  map[devicePool]map[string]bool
)

func devicesInUse(cluster *model.Cluster) deviceUse {
	use := deviceUse{}
	for _, claim := range cluster.AllocatedClaims() {
		for i := range claim.Allocation.Devices.Results {
			result := &claim.Allocation.Devices.Results[i]
			if result.AdminAccess != nil && *result.AdminAccess {
				continue
			}
			pool := devicePool{result.Driver, result.Pool}
			if use[pool] == nil {
				use[pool] = map[string]bool{}
			}
			use[pool][result.Device] = true
		}
	}
	return use
}

// busiest is the largest share in use among the pools of these slices. Only a pool's latest generation counts.
func (use deviceUse) busiest(published []*model.DeviceSlice) (share float64) {
	generations, devices := map[devicePool]int64{}, map[devicePool]int64{}
	for _, slice := range published {
		pool, generation := devicePool{slice.Spec.Driver, slice.Spec.Pool.Name}, slice.Spec.Pool.Generation
		if generation > generations[pool] {
			generations[pool], devices[pool] = generation, 0
		}
		if generation == generations[pool] {
			devices[pool] += int64(len(slice.Spec.Devices))
		}
	}
	for pool, n := range devices {
		share = max(share, shareOf(int64(len(use[pool])), n))
	}
	return share
}
