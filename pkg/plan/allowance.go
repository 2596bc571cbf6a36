package plan

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// allowance is what the groups' minimums, the cluster's minimums and level zones still let go.
type allowance struct {
	limits *Limits
	taken  map[*Group]int
	zones  map[*Group]map[string]int
	// left is what the nodes that stay add up to, managed or not.
	left totals
}

func (in *Input) registered() totals {
	t := totals{gpus: map[string]int64{}}
	for _, host := range in.Cluster.Hosts() {
		t.add(host.Node, 1, &in.Config.Limits)
	}
	return t
}

func newAllowance(in *Input) *allowance {
	a := &allowance{limits: &in.Config.Limits, taken: map[*Group]int{}, zones: map[*Group]map[string]int{}, left: in.registered()}
	for _, name := range in.Leaving {
		if host := in.Cluster.Host(name); host != nil {
			a.left.add(host.Node, -1, a.limits)
		}
	}
	for _, group := range in.Groups {
		a.zones[group] = nodesByZone(in.Cluster, group)
	}
	return a
}

func zoneOfNode(node *model.Node) string { return node.Labels[corev1.LabelTopologyZone] }

func nodesByZone(cluster *model.Cluster, group *Group) map[string]int {
	zones := map[string]int{}
	for _, member := range group.Nodes {
		if host := cluster.Host(member.Name); host != nil {
			zones[zoneOfNode(host.Node)]++
		}
	}
	for _, upcoming := range group.Upcoming {
		zones[upcoming.Zone]++
	}
	delete(zones, "")
	return zones
}

// take counts a node as going (1), or as staying after all (-1).
func (a *allowance) take(c *candidate, n int) {
	a.left.add(c.node, -n, a.limits)
	a.taken[c.group] += n
	a.zones[c.group][c.zone] -= n
}

// forbids gives the minimum that the node's removal would break.
func (a *allowance) forbids(c *candidate) *Kept {
	below := func(what string, left float64, minimum int64) *Kept {
		return &Kept{Code: KeepClusterMinimum, Subject: what, Have: left, Limit: float64(minimum)}
	}
	cores := float64(a.left.milliCPU-c.node.Capacity.MilliCPU) / 1000
	memory := float64(a.left.memory-c.node.Capacity.Memory) / bytesPerGiB
	kind, gpus := limitedGPUs(c.node, a.limits)
	switch limits := a.limits; {
	case a.taken[c.group] >= c.group.Spare:
		return &Kept{Code: KeepGroupMinimum}
	case cores < float64(limits.Cores.Min):
		return below("cores", cores, limits.Cores.Min)
	case memory < float64(limits.MemoryGiB.Min):
		return below("GiB of memory", memory, limits.MemoryGiB.Min)
	case gpus > 0 && a.left.gpus[kind]-gpus < limits.GPUs[kind].Min:
		return below(kind+" GPUs", float64(a.left.gpus[kind]-gpus), limits.GPUs[kind].Min)
	}
	return nil
}

// skews says so if the node is not in its group's fullest zone. A node that does no work goes regardless.
func (a *allowance) skews(c *candidate) *Kept {
	zones := a.zones[c.group]
	if c.zone == "" || c.Unready || len(zones) < 2 {
		return nil
	}
	if fullest := slices.Max(slices.Collect(maps.Values(zones))); zones[c.zone] < fullest {
		return &Kept{Code: KeepZoneBalance, Subject: c.zone, Have: float64(zones[c.zone]), Limit: float64(fullest)}
	}
	return nil
}

// selection goes through ranked candidates and takes those that the allowance and a test let go.
type selection struct {
	allowance *allowance
	// try returns nil, and must then count the node as going, or else the reason for which it stays.
	try func(*candidate) *Kept
	// drop, if set, hears of each candidate that stays.
	drop func(*candidate)

	chosen []*candidate
	kept   []Kept
	// waiting holds, for each group and zone, the candidates whose turn comes when other zones have shrunk.
	waiting map[*Group][][]*candidate
}

// run keeps zones level where that costs no removal, and at any cost where AWS would otherwise do so.
func (s *selection) run(candidates []*candidate) {
	s.waiting = map[*Group][][]*candidate{}
	var deferred []*candidate
	for _, c := range candidates {
		committed := c.wasUnneeded() || c.member.Retiring
		if s.allowance.skews(c) != nil && (c.group.Rebalances || !committed) {
			s.wait(c)
			deferred = append(deferred, c)
		} else if s.decide(c, nil) {
			s.resume(c.group)
		}
	}
	for _, c := range deferred {
		if !s.stopWaiting(c) {
			continue
		}
		if c.group.Rebalances {
			s.decide(c, s.allowance.skews(c))
		} else if s.decide(c, nil) {
			s.resume(c.group)
		}
	}
}

func (s *selection) decide(c *candidate, objection *Kept) (taken bool) {
	if minimum := s.allowance.forbids(c); minimum != nil {
		objection = minimum
	}
	if objection == nil {
		objection = s.try(c)
	}
	if objection == nil {
		s.allowance.take(c, 1)
		s.chosen = append(s.chosen, c)
		return true
	}
	s.kept = append(s.kept, c.keep(objection))
	if s.drop != nil {
		s.drop(c)
	}
	return false
}

func (s *selection) wait(c *candidate) {
	queues := s.waiting[c.group]
	if i := slices.IndexFunc(queues, func(queue []*candidate) bool { return queue[0].zone == c.zone }); i >= 0 {
		queues[i] = append(queues[i], c)
	} else {
		s.waiting[c.group] = append(queues, []*candidate{c})
	}
}

// stopWaiting takes a candidate off the head of its queue, and reports whether it was there.
func (s *selection) stopWaiting(c *candidate) bool {
	queues := s.waiting[c.group]
	i := slices.IndexFunc(queues, func(queue []*candidate) bool { return queue[0] == c })
	if i < 0 {
		return false
	}
	if queues[i] = queues[i][1:]; len(queues[i]) == 0 {
		s.waiting[c.group] = slices.Delete(queues, i, i+1)
	}
	return true
}

// resume decides on the waiting candidates whose zone has become the fullest.
func (s *selection) resume(group *Group) {
	for {
		i := slices.IndexFunc(s.waiting[group], func(queue []*candidate) bool { return s.allowance.skews(queue[0]) == nil })
		if i < 0 {
			return
		}
		c := s.waiting[group][i][0]
		s.stopWaiting(c)
		s.decide(c, nil)
	}
}

func removalsOf(candidates []*candidate) []Removal {
	var removals []Removal
	for _, c := range candidates {
		removals = append(removals, c.Removal)
	}
	return removals
}
