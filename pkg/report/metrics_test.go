package report

import (
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

// expectSeries checks that each line of want is served, with ca_ short for cluster_autoscaler_. It returns the page.
func expectSeries(t *testing.T, r *Reporter, want string) string {
	t.Helper()
	code, page := get(r, "/metrics")
	if code != http.StatusOK {
		t.Fatalf("%d: %s", code, page)
	}
	served := strings.Split(strings.ReplaceAll(page, shared, "ca_"), "\n")
	for line := range strings.Lines(strings.TrimSpace(want)) {
		if line = strings.TrimSpace(line); !slices.Contains(served, line) {
			name := line[:strings.IndexAny(line, "{ ")]
			t.Errorf("no %s among %q", line, slices.DeleteFunc(slices.Clone(served), func(s string) bool { return !strings.HasPrefix(s, name) }))
		}
	}
	return page
}

func TestGaugesFollowTheView(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := quiet(testConfig())
		r.Observe(busy(), nil, 0)
		expectSeries(t, r, `
			ca_cluster_safe_to_autoscale 1
			ca_nodes_count{state="ready"} 3
			ca_nodes_count{state="unregistered"} 1
			ca_node_groups_count{node_group_type="autoscaled"} 2
			ca_unschedulable_pods_count{type="unschedulable"} 5
			ca_max_nodes_count 12
			ca_cluster_cpu_current_cores 8
			ca_cluster_memory_current_bytes 4000
			ca_cpu_limits_cores{direction="minimum"} 2
			ca_memory_limits_bytes{direction="maximum"} 1.073741824e+09
			ca_last_activity{activity="scaleUp"} 9.466848e+08
			ca_unneeded_nodes_count 1
			ca_pending_node_deletions 1
			ca_scale_down_in_cooldown 0
			ca_unremovable_nodes_count{reason="4"} 1
			ca_unremovable_nodes_count{reason="11"} 1
			ca_unremovable_nodes_count{reason="15"} 1
			ca_node_taints_count{type="ToBeDeletedByClusterAutoscaler"} 1
			ca_node_taints_count{type="startup-taint"} 1
			ca_node_taints_count{type="other"} 1
			ca_node_group_min_count{node_group="web"} 1
			ca_node_group_max_count{node_group="web"} 10
			ca_node_group_target_count{node_group="web"} 5
			ca_node_group_backoff_status{node_group="web",reason=""} 0
			ca_node_group_backoff_status{node_group="gpu",reason="placeholder-cannot-be-fulfilled"} 1
			outrigger_leader 1
			outrigger_aws_access_ok 1
			outrigger_group_cost_per_hour{currency="USD",group="web"} 0.48
			outrigger_group_debt_cost_per_hour{currency="USD",group="gpu"} 1.5
			outrigger_group_closed{group="gpu",reason="backoff"} 1
			outrigger_pending_pods{outcome="no-group-can-help"} 2
			outrigger_oldest_pending_pod_seconds 4
			outrigger_kept_nodes{reason="no-controller"} 1
			outrigger_pauses{scope="scale-down"} 1`)
	})
}

// eventful makes every counter move.
func eventful(r *Reporter, v *control.View) {
	now := time.Now()
	v.PlannedUp, v.PlannedDown = now, now
	v.Needs = append(v.Needs, unserved(nil, plan.Obstacle{Code: plan.CoreLimit}))
	v.Nodes = append(v.Nodes, control.NodeView{Node: node("f"), Kept: &plan.Kept{Code: plan.KeepClusterMinimum, Subject: "GiB of memory"}})
	r.ObserveAWS("SetDesiredCapacity", "Throttling", time.Second)
	r.ObserveAWS("DescribeInstanceRefreshes", "AccessDenied", time.Second)
	r.Observe(v, []control.Decision{
		{At: now, Kind: control.ScaledUp, Group: "web", Nodes: 3, Pods: pods("p", 2)},
		{At: now, Kind: control.ScaledUp, Group: "gpu", Nodes: 2},
		{At: now.Add(time.Minute), Kind: control.PodsServed, Pods: pods("p", 1)},
		{At: now, Kind: control.LaunchFailed, Group: "gpu", Cause: model.OverQuota, Nodes: 2},
		{At: now, Kind: control.ScaleUpRefused, Group: "gone", Cause: model.ResizeFailed},
		{At: now, Kind: control.Removed, Node: node("a"), Removal: control.Underutilized, Since: now.Add(-time.Minute)},
		{At: now, Kind: control.Removed, Node: v.Groups[0].Template.Nodes[0], Removal: control.Empty},
		{At: now, Kind: control.Evicted, Pods: pods("p", 1)},
		{At: now, Kind: control.StrayRemoved},
	}, time.Second)
}

func TestCountersFollowDecisions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, v := quiet(testConfig()), busy()
		eventful(r, v)
		r.Observe(v, nil, time.Second)
		expectSeries(t, r, `
			ca_scaled_up_nodes_total{dra_drivers="",gpu_name="",gpu_resource_name=""} 3
			ca_scaled_up_nodes_total{dra_drivers="",gpu_name="generic",gpu_resource_name="nvidia.com/gpu"} 2
			ca_scaled_up_gpu_nodes_total{gpu_name="generic",gpu_resource_name="nvidia.com/gpu"} 2
			ca_failed_scale_ups_total{dra_drivers="",gpu_name="",gpu_resource_name="",reason="cloudProviderError"} 1
			ca_failed_scale_ups_total{dra_drivers="",gpu_name="",gpu_resource_name="",reason="timeout"} 0
			ca_failed_node_creations_total{reason="placeholder-cannot-be-fulfilled"} 2
			ca_scaled_down_nodes_total{dra_drivers="",gpu_name="",gpu_resource_name="",reason="underutilized"} 1
			ca_node_removal_latency_seconds_sum{deleted="true"} 60
			ca_evicted_pods_total{eviction_result="succeeded"} 1
			ca_old_unregistered_nodes_removed_count 1
			ca_skipped_scale_events_count{direction="up",reason="CpuResourceLimit"} 1
			ca_skipped_scale_events_count{direction="up",reason="MemoryResourceLimit"} 0
			ca_skipped_scale_events_count{direction="down",reason="MemoryResourceLimit"} 1
			ca_errors_total{type="cloudProviderError"} 1
			ca_aws_request_duration_seconds_sum{endpoint="SetDesiredCapacity",status="Throttling"} 1
			ca_function_duration_seconds_count{function="main"} 2
			ca_function_duration_seconds_count{function="scaleUp"} 1
			outrigger_launch_failures_total{cause="quota",group="gpu"} 1
			outrigger_unschedulable_to_requested_seconds_sum 8
			outrigger_unschedulable_to_scheduled_seconds_sum 64`)
	})
}

func TestWhatIsUnknownIsNotReportedAsZero(t *testing.T) {
	r := quiet(testConfig())
	r.Observe(&control.View{At: time.Now(), Leading: true, Waiting: "the groups", AWSFailure: refusedRole, Pending: pods("p", 2)}, nil, 0)
	page := expectSeries(t, r, `
		ca_cluster_safe_to_autoscale 0
		ca_unschedulable_pods_count{type="unschedulable"} 2
		outrigger_aws_access_ok 0
		outrigger_aws_access_problem{code="role-refused"} 1`)
	if found := regexp.MustCompile(`nodes_count|mainSuccessful|per_hour`).FindString(page); found != "" {
		t.Errorf("%s is served before the first plan", found)
	}
}

func TestAStandbyAddsNothingToSumsOverReplicas(t *testing.T) {
	r, v := quiet(testConfig()), busy()
	v.Leading = false
	r.Observe(v, []control.Decision{{Kind: control.LaunchFailed, Cause: model.TimedOut}}, 0)
	expectSeries(t, r, `ca_failed_scale_ups_total{dra_drivers="",gpu_name="",gpu_resource_name="",reason="timeout"} 0`)
	if found := regexp.MustCompile(`# TYPE cluster_autoscaler_\S+ gauge`).FindString(expectSeries(t, r, "outrigger_leader 0")); found != "" {
		t.Errorf("a standby serves %s", found)
	}
}

func dryRun() *Reporter {
	c, v := testConfig(), busy()
	c.Control.DryRun, v.DryRun = true, true
	v.Shadow = []control.Comparison{{Node: "a", Proposed: time.Now()}}
	r := quiet(c)
	eventful(r, v)
	return r
}

func TestADryRunServesNoneOfClusterAutoscalersSeries(t *testing.T) {
	if page := expectSeries(t, dryRun(), `outrigger_shadow_comparisons{verdict="only-outrigger-removes"} 1`); strings.Contains(page, shared) {
		t.Errorf("got:\n%s", page)
	}
}

func TestEverySeriesAndReasonIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/observability.md")
	if err != nil {
		t.Fatal(err)
	}
	r, v := quiet(testConfig()), busy()
	v.AWSFailure = refusedRole
	eventful(r, v)
	var words []string
	for _, family := range regexp.MustCompile(`# TYPE (?:cluster_autoscaler|outrigger)_(\S+)`).FindAllStringSubmatch(expectSeries(t, r, "")+expectSeries(t, dryRun(), ""), -1) {
		words = append(words, family[1])
	}
	for code := range unremovableReasons {
		words = append(words, string(code))
	}
	for _, word := range words {
		if !regexp.MustCompile("`" + word + "[`{]").Match(manual) {
			t.Errorf("docs/observability.md lacks %s", word)
		}
	}
}
