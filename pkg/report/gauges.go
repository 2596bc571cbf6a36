package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
	"github.com/outrigger-autoscaler/outrigger/pkg/version"
)

// gauges computes its series from the latest view, when it is scraped.
type gauges struct{ r *Reporter }

// Describe sends nothing, which lets the set of series follow the replica's role.
func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	latest := g.r.latest.Load()
	s := scrape{out: out, config: &g.r.config, view: latest.view}
	s.replica()
	s.access()
	// What is not known yet is left out: a zero would read as an empty cluster.
	known := s.view.Waiting == ""
	if known {
		s.money()
		s.holds()
		s.outcomes()
	}
	if known && s.view.DryRun {
		s.shadow()
	}
	// Dashboards add Cluster Autoscaler's gauges up over replicas, of which only the leader reports.
	if !acting(s.view) {
		return
	}
	s.activity(latest.soundAt)
	if known {
		s.size()
		s.limits()
		s.removals()
	}
	if known && s.config.PerGroupMetrics {
		s.groups()
	}
}

// scrape is one reading of a view.
type scrape struct {
	out    chan<- prometheus.Metric
	config *Config
	view   *control.View
}

// gauge returns the function that sends one series of a family.
func (s scrape) gauge(name, help string, labels ...string) func(value float64, labels ...string) {
	desc := prometheus.NewDesc(name, help, labels, nil)
	return func(value float64, values ...string) {
		for i, v := range values {
			values[i] = strings.ToValidUTF8(v, "?")
		}
		s.out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, values...)
	}
}

func (s scrape) tally(name, help, label string, counts map[string]int) {
	send := s.gauge(name, help, label)
	for value, n := range counts {
		send(float64(n), value)
	}
}

func one(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func (s scrape) activity(soundAt time.Time) {
	v := s.view
	s.gauge(shared+"cluster_safe_to_autoscale", "1 while scaling is possible: the cluster and AWS are in sight, and enough nodes are ready.")(one(Halted(v) == ""))
	last := s.gauge(shared+"last_activity", "When the loop last ran (main), and last ran with its plans up to date (the others), in Unix seconds.", "activity")
	last(float64(v.At.Unix()), "main")
	if !soundAt.IsZero() {
		for _, activity := range []string{"mainSuccessful", "autoscaling", "scaleUp", "scaleDown"} {
			last(float64(soundAt.Unix()), activity)
		}
	}
	pods := map[string]int{"unschedulable": 0, "scheduler_unprocessed": 0}
	waiting := slices.Clone(v.Pending)
	for i := 0; v.Waiting == "" && i < len(v.Needs); i++ {
		waiting = slices.AppendSeq(waiting, Waiting(&v.Needs[i]))
	}
	for _, pod := range waiting {
		switch {
		case pod.Deleted != 0 || pod.Gated:
		case pod.Refused != 0:
			pods["unschedulable"]++
		case slices.Contains(s.config.Control.Plan.BypassedSchedulers, cmp.Or(pod.Kind.Scheduler, corev1.DefaultSchedulerName)):
			pods["scheduler_unprocessed"]++
		}
	}
	s.tally(shared+"unschedulable_pods_count", "Pods that the scheduler refused, and those of bypassed schedulers that it has not tried.", "type", pods)
}

func (s scrape) size() {
	v, c := s.view, s.view.Counts
	s.tally(shared+"nodes_count", "Nodes, and instances without one.", "state", map[string]int{
		"ready": c.Ready, "unready": c.Unready, "notStarted": c.NotStarted, "suspended": c.Suspended,
		"unregistered": c.Unregistered, "longUnregistered": c.LongUnregistered,
	})
	s.tally(shared+"node_groups_count", "Managed groups.", "node_group_type", map[string]int{"autoscaled": len(v.Groups), "autoprovisioned": 0})
	var cores, memory int64
	taints := map[string]int{}
	for i := range v.Nodes {
		node := v.Nodes[i].Node
		if v.Nodes[i].State != control.NodeBeingDeleted {
			cores, memory = cores+(node.Capacity.MilliCPU+999)/1000, memory+node.Capacity.Memory
		}
		for _, taint := range node.Taints {
			taints[taintType(taint.Key, &s.config.Control.Template)]++
		}
	}
	s.gauge(shared+"cluster_cpu_current_cores", "CPU cores of all nodes that are not being deleted.")(float64(cores))
	s.gauge(shared+"cluster_memory_current_bytes", "Memory of all nodes that are not being deleted.")(float64(memory))
	s.tally(shared+"node_taints_count", "Taints on nodes.", "type", taints)
}

func (s scrape) limits() {
	limits, most := s.config.Control.Plan.Limits, 0
	for _, g := range s.view.Groups {
		most += g.Max
	}
	if limits.Nodes > 0 {
		most = min(most, limits.Nodes)
	}
	s.gauge(shared+"max_nodes_count", "The sum of the groups' maximums, or --max-nodes-total if that is lower.")(float64(most))
	cpu := s.gauge(shared+"cpu_limits_cores", "--cores-total.", "direction")
	cpu(float64(limits.Cores.Min), "minimum")
	cpu(float64(limits.Cores.Max), "maximum")
	memory := s.gauge(shared+"memory_limits_bytes", "--memory-total.", "direction")
	memory(float64(limits.MemoryGiB.Min<<30), "minimum")
	memory(float64(limits.MemoryGiB.Max<<30), "maximum")
}

func (s scrape) removals() {
	v := s.view
	var unneeded, leaving float64
	unremovable := map[string]int{}
	for i := range v.Nodes {
		n := &v.Nodes[i]
		if n.Drain != "" {
			leaving++
		} else if n.Unneeded != nil {
			unneeded++
		}
		if reason := unremovableReason(n); reason != "" {
			unremovable[reason]++
		}
	}
	cooling := v.CooldownUntil.After(v.At) || slices.ContainsFunc(v.Groups, func(g control.GroupView) bool { return g.Frozen != nil && g.Frozen.Code == plan.Cooldown })
	s.gauge(shared+"unneeded_nodes_count", "Nodes that can go once their time is up.")(unneeded)
	s.gauge(shared+"pending_node_deletions", "Removals under way.")(leaving)
	s.gauge(shared+"scale_down_in_cooldown", "1 while a --scale-down-delay-after-* flag holds removals back.")(one(cooling))
	s.tally(shared+"unremovable_nodes_count", "Nodes that stay, by Cluster Autoscaler's number for the reason; outrigger_kept_nodes has names.", "reason", unremovable)
}

func (s scrape) groups() {
	const group = "node_group"
	least := s.gauge(shared+"node_group_min_count", "The group's minimum.", group)
	most := s.gauge(shared+"node_group_max_count", "The group's maximum.", group)
	target := s.gauge(shared+"node_group_target_count", "The group's desired capacity.", group)
	healthy := s.gauge(shared+"node_group_healthiness", "1 unless too many of the group's nodes are unready.", group)
	backoff := s.gauge(shared+"node_group_backoff_status", "1 while the group is passed over after a failure.", group, "reason")
	for i := range s.view.Groups {
		g := &s.view.Groups[i]
		least(float64(g.Min), g.Name)
		most(float64(g.Max), g.Name)
		target(float64(g.Desired), g.Name)
		healthy(one(g.Healthy), g.Name)
		backoff(0, g.Name, "")
		if reason, backedOff := backoffReason(g); backedOff {
			backoff(1, g.Name, reason)
		}
	}
}

func (s scrape) replica() {
	v := s.view
	s.gauge(own+"build_info", "Always 1.", "version")(1, version.String())
	s.gauge(own+"leader", "1 on the replica that acts.")(one(acting(v)))
	s.gauge(own+"dry_run", "1 under --dry-run.")(one(v.DryRun))
	s.gauge(own+"cluster_current", "1 while every watch on the API server runs.")(one(v.ClusterCurrent))
	s.gauge(own+"kubernetes_version_untested", "1 while the API server is newer than any version that this release was tested with.")(one(v.Untested != ""))
	s.gauge(own+"last_step_timestamp_seconds", "When the loop last ran.")(float64(v.At.Unix()))
	s.gauge(own+"warnings", "Standing mistakes and limitations, which `autoscaler status` lists.")(float64(len(v.Warnings)))
}

func (s scrape) access() {
	v := s.view
	s.gauge(own+"aws_access_ok", "1 unless the last read of the groups failed.")(one(v.AWSFailure == nil))
	if code := problemCode(v); code != "" {
		s.gauge(own+"aws_access_problem", "1, with the code of the present problem; absent when there is none.", "code")(1, code)
	}
	if v.Access != nil {
		s.gauge(own+"aws_credentials_info", "Always 1.", "source", "region")(1, string(v.Access.Source), v.Access.Region)
	}
}

func problemCode(v *control.View) string {
	switch {
	case v.AWSFailure != nil:
		return failureCode(v.AWSFailure)
	case v.Access != nil && v.Access.Problem != nil:
		return string(v.Access.Problem.Code)
	}
	return ""
}

func (s scrape) money() {
	v := s.view
	cost := s.gauge(own+"group_cost_per_hour", "What the group's instances cost.", "group", "currency")
	debtCost := s.gauge(own+"group_debt_cost_per_hour", "What the nodes that AWS still owes the group would cost.", "group", "currency")
	nodes := s.gauge(own+"group_nodes", "The group's nodes that are ready, on their way, owed by AWS or unneeded.", "group", "state")
	for _, g := range v.Groups {
		cost(g.Cost, g.Name, v.Currency)
		debtCost(g.DebtCost, g.Name, v.Currency)
		nodes(float64(g.Counts.Ready), g.Name, "ready")
		nodes(float64(len(g.Upcoming)), g.Name, "upcoming")
		nodes(float64(g.Debt), g.Name, "owed")
		nodes(float64(g.Candidates), g.Name, "unneeded")
	}
	s.gauge(own+"possible_saving_per_hour", "What consolidation would take off the cost.", "currency")(v.PossibleSaving, v.Currency)
}

func (s scrape) holds() {
	closed := s.gauge(own+"group_closed", "1 while the group may not grow; absent otherwise.", "group", "reason")
	for _, g := range s.view.Groups {
		if g.Closed != nil {
			closed(1, g.Name, string(g.Closed.Code))
		}
	}
	pauses := map[string]int{"scale-down": 0, "all": 0}
	for _, p := range s.view.Pauses {
		if p.All {
			pauses["all"]++
		} else {
			pauses["scale-down"]++
		}
	}
	s.tally(own+"pauses", "Brakes set with `autoscaler pause`.", "scope", pauses)
}

func (s scrape) outcomes() {
	pods, kept := map[string]int{string(plan.Unserved): 0}, map[string]int{}
	oldest := s.view.At
	for _, need := range s.view.Needs {
		for pod := range Waiting(&need) {
			pods[string(need.Outcome)]++
			if pod.Refused != 0 && need.Outcome != plan.Ignored && pod.Refused.Time().Before(oldest) {
				oldest = pod.Refused.Time()
			}
		}
	}
	for i := range s.view.Nodes {
		if k := s.view.Nodes[i].Kept; k != nil {
			kept[string(k.Code)]++
		}
	}
	s.tally(own+"pending_pods", "Pending pods, by what the plan does for them.", "outcome", pods)
	s.gauge(own+"oldest_pending_pod_seconds", "How long ago the scheduler first refused the pod that has waited longest.")(s.view.At.Sub(oldest).Seconds())
	s.tally(own+"kept_nodes", "Managed nodes that must stay.", "reason", kept)
}

func (s scrape) shadow() {
	verdicts := map[string]int{}
	for _, c := range s.view.Shadow {
		verdicts[string(Judge(c))]++
	}
	s.tally(own+"shadow_comparisons", "A dry run's recent proposals and the other autoscaler's actions, by how they compare.", "verdict", verdicts)
}

// GroupNamed returns nil for a group that is not in the view.
func GroupNamed(v *control.View, name string) *control.GroupView {
	at, found := slices.BinarySearchFunc(v.Groups, name, func(g control.GroupView, name string) int { return strings.Compare(g.Name, name) })
	if !found {
		return nil
	}
	return &v.Groups[at]
}

// groupNode is the node that a group is expected to produce, or nil.
func groupNode(v *control.View, name string) *model.Node {
	if g := GroupNamed(v, name); g != nil && g.Template != nil && len(g.Template.Nodes) > 0 {
		return g.Template.Nodes[0]
	}
	return nil
}
