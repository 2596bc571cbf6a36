package plan

import "github.com/outrigger-autoscaler/outrigger/pkg/fit"

// noRoom explains a failed move by the open node that comes closest to taking the pod.
func (e *evacuation) noRoom(code KeepCode, failed move) *Kept {
	const sample = 16
	if feature := failed.query.Unmodelled(); feature != "" {
		return &Kept{Code: KeepUnmodelled, Pod: failed.pod, Subject: feature}
	}
	kept := &Kept{Code: code, Pod: failed.pod}
	if failed.pod.PodKey == e.in.Self {
		kept.Code = KeepAutoscaler
	}
	hosts, stride := e.trial.Hosts(), 1
	if e.steps > replaySteps/4 {
		stride += len(hosts) / sample
	}
	var closest *fit.Host
	nearest := -1.0
	for i := 0; i < len(hosts); i += stride {
		e.steps++
		if host := hosts[i]; !host.Closed() && !host.Removed() {
			if near := nearness(failed, host); near > nearest {
				closest, nearest = host, near
			}
		}
	}
	if closest != nil {
		refusal, _ := failed.query.Why(closest)
		kept.Subject, kept.Refusal = closest.Name, refusal.String()
	}
	return kept
}

// nearness is the share of the pod for which a host has room, and more if the pod may run there at all.
func nearness(m move, host *fit.Host) float64 {
	free, requests, near := host.Free(), &m.pod.Kind.Requests, 1.0
	if requests.MilliCPU > 0 {
		near = min(near, shareOf(max(free.MilliCPU, 0), requests.MilliCPU))
	}
	if requests.Memory > 0 {
		near = min(near, shareOf(max(free.Memory, 0), requests.Memory))
	}
	if m.query.Admits(host) {
		near += 2
	}
	return near
}
