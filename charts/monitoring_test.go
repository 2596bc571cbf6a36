//go:build integration

package charts_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/test/controlplane"
	"github.com/outrigger-autoscaler/outrigger/test/fakeaws"
	"github.com/outrigger-autoscaler/outrigger/test/process"
	"github.com/outrigger-autoscaler/outrigger/test/stack"
)

// The targets carry the labels that the ServiceMonitor would give them.
const prometheusConfig = `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [rules.json]
scrape_configs:
  - job_name: ca-aws-cluster-autoscaler
    static_configs: [{targets: [%q, %q], labels: {namespace: ops}}]
  - job_name: shadow
    static_configs: [{targets: [%q], labels: {namespace: ops}}]
`

// A monitor is a real Prometheus, with what it has yet to show.
type monitor struct {
	*testing.T
	address string
	unseen  map[string]string // query by the name of its panel or alert
}

func startMonitor(t *testing.T, live, shadow stack.Addresses) *monitor {
	m := &monitor{T: t, address: process.FreeAddress(), unseen: map[string]string{}}
	chart := render(t, "ca", discovery+"prometheusRule: {enabled: true}\ngrafanaDashboard: {enabled: true}")
	m.readDashboard(only[corev1.ConfigMap](t, chart, "ConfigMap").Data["outrigger.json"])
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "rules.json"), m.readRules(chart), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "config.yaml"), fmt.Appendf(nil, prometheusConfig, live.Metrics, live.ProxyMetrics, shadow.Metrics), 0o600))
	server := &process.Process{
		Path: tool(t, "prometheus"), Log: filepath.Join(dir, "log"),
		Args: []string{"--config.file=" + filepath.Join(dir, "config.yaml"), "--storage.tsdb.path=" + dir, "--web.listen-address=" + m.address},
	}
	check(t, server.Start())
	t.Cleanup(func() {
		if server.Kill(); t.Failed() {
			t.Log(server.Tail(10))
		}
	})
	return m
}

func (m *monitor) readDashboard(document string) {
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ RefID, Expr string }
		}
	}
	check(m.T, json.Unmarshal([]byte(document), &dashboard))
	variables := strings.NewReplacer("$job", ".+", "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			// The comparison drops NaN, which is what a quantile of nothing gives.
			m.unseen[panel.Title+" "+target.RefID] = "(" + variables.Replace(target.Expr) + ") >= 0"
		}
	}
}

// readRules returns them as a rule file. A pending alert counts as seen: the waits are minutes long.
func (m *monitor) readRules(chart manifests) []byte {
	rule := chart.one(m.T, "PrometheusRule")
	file, err := json.Marshal(rule.Object["spec"])
	check(m.T, err)
	var spec struct {
		Groups [1]struct{ Rules []struct{ Alert string } }
	}
	check(m.T, json.Unmarshal(file, &spec))
	for _, rule := range spec.Groups[0].Rules {
		m.unseen[rule.Alert] = fmt.Sprintf("ALERTS{alertname=%q}", rule.Alert)
	}
	return file
}

func (m *monitor) hasData(query string) bool {
	response, err := http.PostForm("http://"+m.address+"/api/v1/query", url.Values{"query": {query}})
	if err != nil {
		return false
	}
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct{ Result []json.RawMessage }
	}
	if json.NewDecoder(response.Body).Decode(&answer) == nil && answer.Error != "" {
		m.Fatalf("%s: %s", query, answer.Error)
	}
	return len(answer.Data.Result) > 0
}

func (m *monitor) await(queries ...string) {
	m.Helper()
	for _, query := range queries {
		for deadline := time.Now().Add(2 * time.Minute); !m.hasData(query); time.Sleep(300 * time.Millisecond) {
			if time.Now().After(deadline) {
				m.Fatalf("no data for %s", query)
			}
		}
	}
}

// see waits for the named panels and alerts to have data.
func (m *monitor) see(names ...string) {
	m.Helper()
	for _, name := range names {
		m.await(m.unseen[name])
		delete(m.unseen, name)
	}
}

func startStack(t *testing.T) (*stack.Stack, string) {
	programs, err := stack.Programs(t.Context())
	check(t, err)
	plane, err := controlplane.Start(t.Context(), controlplane.Options{})
	check(t, err)
	t.Cleanup(plane.Stop)
	s, err := stack.New(t.Context(), plane, stack.Options{Programs: programs, Boot: 2 * time.Second})
	check(t, err)
	t.Cleanup(s.Close)
	return s, programs
}

func TestEveryPanelShowsDataAndEveryAlertCanFire(t *testing.T) {
	s, programs := startStack(t)
	s.AddGroup(fakeaws.Group{Name: "general", InstanceType: "m5.xlarge", Max: 10})
	live, shadow := s.NewReplica("live", stack.FreeAddresses()), s.NewReplica("shadow", stack.FreeAddresses(), "--dry-run")
	m := startMonitor(t, live.Addresses, shadow.Addresses)
	m.see("OutriggerNoLeader")
	check(t, live.Start())
	check(t, shadow.Start())
	m.await("count(outrigger_group_cost_per_hour) == 2", "absent(ALERTS)")

	web := stack.Workload{Name: "web", Replicas: 2, CPU: "3"}
	check(t, s.Deploy(t.Context(), web))
	m.see("Unschedulable to scheduled A", "Shadow mode A")
	m.await("absent(ALERTS)")

	s.Cloud.SetFaults(fakeaws.Faults{Launches: []fakeaws.LaunchFault{{}}})
	web.Replicas++
	check(t, s.Deploy(t.Context(), web, stack.Workload{Name: "huge", Replicas: 1, CPU: "500"}))
	m.see("OutriggerLaunchesFailing", "OutriggerCapacityOwed", "OutriggerPodsUnserved")

	pause := exec.CommandContext(t.Context(), filepath.Join(programs, "autoscaler"), "pause", "--inspect-address="+live.Inspect, "--kubeconfig="+s.Plane.Kubeconfig)
	if out, err := pause.CombinedOutput(); err != nil {
		t.Fatalf("pause: %v: %s", err, out)
	}
	m.see("OutriggerLeftPaused")

	s.Cloud.SetFaults(fakeaws.Faults{Down: fakeaws.Everything})
	m.see("OutriggerAWSProblem", "OutriggerHalted")
	for _, name := range slices.Sorted(maps.Keys(m.unseen)) {
		if name != "OutriggerClusterOutOfSight" {
			m.see(name)
		}
	}
	s.Plane.KillAPIServer()
	m.see("OutriggerClusterOutOfSight")
}
