package options

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/outrigger-autoscaler/outrigger/pkg/asg"
	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

// effects is what each flag changes from the defaults. Nil means that it asks for what is so anyway.
var effects = []struct {
	arg    string
	change func(*Options)
}{
	{"--cloud-provider=aws", nil},
	{"--nodes=2:9:web", func(o *Options) {
		o.Discovery.Named["web"] = asg.Bounds{Min: 2, Max: 9}
	}},
	{"--node-group-auto-discovery=asg:tag=a,b=c", func(o *Options) { o.Discovery.Tags = map[string]string{"a": "", "b": "c"} }},
	{"--namespace=ops", func(o *Options) { o.Namespace = "ops" }},
	{"--address=:1", func(o *Options) { o.Address = ":1" }},
	{"--kubeconfig=/k", func(o *Options) { o.Kubeconfig = "/k" }},
	{"--kubernetes=https://127.0.0.1", func(o *Options) { o.APIServer = "https://127.0.0.1" }},
	{"--cloud-config=", nil},
	{"--scan-interval=11m", func(o *Options) {
		o.Control.ScanInterval, o.MaxInactivity, o.MaxStartup = 11*time.Minute, 22*time.Minute, 22*time.Minute
	}},
	{"--expander=priority,random", func(o *Options) { o.Control.Plan.Expanders = []plan.Expander{plan.Priority, plan.Random} }},
	{"--balance-similar-node-groups", func(o *Options) { o.Control.Plan.Balance.Enabled = true }},
	{"--balancing-ignore-label=a", func(o *Options) { o.Control.Plan.Balance.IgnoreLabels = []string{"a"} }},
	{"--balancing-label=a", func(o *Options) { o.Control.Plan.Balance.Labels = []string{"a"} }},
	{"--memory-difference-ratio=0.2", func(o *Options) { o.Control.Plan.Balance.MemoryRatio = 0.2 }},
	{"--max-allocatable-difference-ratio=0.2", func(o *Options) { o.Control.Plan.Balance.AllocatableRatio = 0.2 }},
	{"--max-free-difference-ratio=0.2", func(o *Options) { o.Control.Plan.Balance.FreeRatio = 0.2 }},
	{"--max-nodes-total=7", func(o *Options) { o.Control.Plan.Limits.Nodes = 7 }},
	{"--cores-total=1:7", func(o *Options) { o.Control.Plan.Limits.Cores = plan.Range{Min: 1, Max: 7} }},
	{"--memory-total=1:7", func(o *Options) { o.Control.Plan.Limits.MemoryGiB = plan.Range{Min: 1, Max: 7} }},
	{"--max-nodes-per-scaleup=7", func(o *Options) { o.Control.Plan.MaxNodesPerScaleUp = 7 }},
	{"--max-nodes-per-scaleup=0", func(o *Options) { o.Control.Plan.MaxNodesPerScaleUp = math.MaxInt32 }},
	{"--enforce-node-group-min-size", func(o *Options) { o.Control.EnforceMinSize = true }},
	{"--scale-up-from-zero=false", func(o *Options) { o.Control.ScaleUpFromZero = false }},
	{"--new-pod-scale-up-delay=1s", func(o *Options) { o.Control.Plan.NewPodScaleUpDelay = time.Second }},
	{"--expendable-pods-priority-cutoff=-1", func(o *Options) { o.Control.Plan.ExpendablePriorityCutoff = -1 }},
	{"--max-node-provision-time=1s", func(o *Options) { o.Control.MaxProvisionTime = time.Second }},
	{"--max-node-startup-time=1s", func(o *Options) { o.Control.MaxStartupTime = time.Second }},
	{"--initial-node-group-backoff-duration=1s", func(o *Options) { o.Control.InitialBackoff = time.Second }},
	{"--max-node-group-backoff-duration=1s", func(o *Options) { o.Control.MaxBackoff = time.Second }},
	{"--node-group-backoff-reset-timeout=1s", func(o *Options) { o.Control.BackoffReset = time.Second }},
	{"--max-total-unready-percentage=7", func(o *Options) { o.Control.MaxUnreadyPercent = 7 }},
	{"--ok-total-unready-count=7", func(o *Options) { o.Control.OKUnreadyCount = 7 }},
	{"--startup-taint=a", func(o *Options) { o.Control.Template.StartupTaints = []string{"a"} }},
	{"--ignore-taint=a", func(o *Options) { o.Control.Template.StartupTaints = []string{"a"} }},
	{"--startup-taint-prefix=a/", func(o *Options) { o.Control.Template.StartupTaintPrefixes = []string{"a/"} }},
	{"--status-taint=a", func(o *Options) { o.Control.Template.StatusTaints = []string{"a"} }},
	{"--scale-down-enabled=false", func(o *Options) { o.Control.ScaleDown = false }},
	{"--scale-down-unready-enabled=false", func(o *Options) { o.Control.Plan.ScaleDownUnready = false }},
	{"--scale-down-utilization-threshold=0.2", func(o *Options) { o.Control.Plan.Removal.UtilizationThreshold = 0.2 }},
	{"--scale-down-gpu-utilization-threshold=0.2", func(o *Options) { o.Control.Plan.Removal.GPUUtilizationThreshold = 0.2 }},
	{"--scale-down-unneeded-time=1s", func(o *Options) { o.Control.Plan.Removal.UnneededTime = time.Second }},
	{"--scale-down-unready-time=1s", func(o *Options) { o.Control.Plan.Removal.UnreadyTime = time.Second }},
	{"--scale-down-delay-after-add=1s", func(o *Options) { o.Control.DelayAfterAdd = time.Second }},
	{"--scale-down-delay-after-delete=1s", func(o *Options) { o.Control.DelayAfterDelete = time.Second }},
	{"--scale-down-delay-after-failure=1s", func(o *Options) { o.Control.DelayAfterFailure = time.Second }},
	{"--scale-down-delay-type-local=false", func(o *Options) { o.Control.DelayPerGroup = false }},
	{"--ignore-daemonsets-utilization", func(o *Options) { o.Control.Plan.Removal.IgnoreDaemonSetsUtilization = true }},
	{"--ignore-mirror-pods-utilization", func(o *Options) { o.Control.Plan.IgnoreMirrorPodsUtilization = true }},
	{"--skip-nodes-with-system-pods=false", func(o *Options) { o.Control.Plan.SkipSystemPods = false }},
	{"--skip-nodes-with-local-storage=false", func(o *Options) { o.Control.Plan.SkipLocalStorage = false }},
	{"--skip-nodes-with-custom-controller-pods=false", func(o *Options) { o.Control.Plan.SkipCustomControllerPods = false }},
	{"--min-replica-count=7", func(o *Options) { o.Control.Plan.MinReplicaCount = 7 }},
	{"--blocking-system-pod-distruption-timeout=1s", func(o *Options) { o.Control.Plan.SystemPodTimeout = time.Second }},
	{"--max-scale-down-parallelism=7", func(o *Options) { o.Control.MaxScaleDownParallelism = 7 }},
	{"--max-drain-parallelism=7", func(o *Options) { o.Control.MaxDrainParallelism = 7 }},
	{"--max-graceful-termination-sec=1", func(o *Options) { o.Control.Drain.Tiers[0].Grace = time.Second }},
	{"--max-pod-eviction-time=1s", func(o *Options) { o.Control.Drain.MaxEvictionTime = time.Second }},
	{"--cordon-node-before-terminating=false", func(o *Options) { o.Control.Drain.Cordon = false }},
	{"--daemonset-eviction-for-empty-nodes", func(o *Options) { o.Control.Drain.EvictDaemonsEmpty = true }},
	{"--daemonset-eviction-for-occupied-nodes=false", func(o *Options) { o.Control.Drain.EvictDaemonsOccupied = false }},
	{"--node-delete-delay-after-taint=1s", func(o *Options) { o.Control.Drain.DelayAfterTaint = time.Second }},
	{"--node-deletion-delay-timeout=1s", func(o *Options) { o.Control.Drain.DeletionDelayTimeout = time.Second }},
	{"--max-bulk-soft-taint-count=0", func(o *Options) { o.Control.SoftTaintBatch = 0 }},
	{"--write-status-configmap=false", func(o *Options) { o.WriteStatus = false }},
	{"--status-config-map-name=s", func(o *Options) { o.StatusConfigMap = "s" }},
	{"--emit-per-nodegroup-metrics", func(o *Options) { o.PerGroupMetrics = true }},
	{"--max-inactivity=1m", func(o *Options) { o.MaxInactivity = time.Minute }},
	{"--max-startup-time=1m", func(o *Options) { o.MaxStartup = 10 * time.Minute }},
	{"--leader-elect=false", func(o *Options) { o.Lease.Enabled = false }},
	{"--leader-elect-lease-duration=1m", func(o *Options) { o.Lease.Duration = time.Minute }},
	{"--leader-elect-renew-deadline=5s", func(o *Options) { o.Lease.RenewDeadline = 5 * time.Second }},
	{"--leader-elect-retry-period=1s", func(o *Options) { o.Lease.RetryPeriod = time.Second }},
	{"--leader-elect-resource-name=l", func(o *Options) { o.Lease.Name = "l" }},
	{"--v=7", func(o *Options) { o.Log.Verbosity = 7 }},
	{"--logging-format=json", func(o *Options) { o.Log.Format = "json" }},
	{"--capacity-buffer-controller-enabled", func(o *Options) { o.Buffers.Controller = true }},
	{"--capacity-buffer-pod-injection-enabled", func(o *Options) { o.Buffers.Injection = true }},
	{"--bypassed-scheduler-names=a,b", func(o *Options) { o.Control.Plan.BypassedSchedulers = []string{"a", "b"} }},
	{"--allowed-scheduler-names=a,b", func(o *Options) { o.Control.Plan.AllowedSchedulers = []string{"a", "b"} }},
	{"--drain-priority-config=9:1,-1:0", func(o *Options) {
		o.Control.Drain.Tiers = []control.DrainTier{{Priority: -1}, {Priority: 9, Grace: time.Second}}
	}},
	{"--gpu-total=t4:1:7", func(o *Options) { o.Control.Plan.Limits.GPUs = map[string]plan.Range{"t4": {Min: 1, Max: 7}} }},
	{"--force-delete-unregistered-nodes", func(o *Options) { o.Control.ForceDeleteStrays = true }},
	{"--force-delete-failed-nodes", func(o *Options) { o.Control.ForceDeleteFailed = true }},
	{"--scale-from-unschedulable", func(o *Options) { o.Control.Template.ScaleFromUnschedulable = true }},
	{"--node-deletion-candidate-ttl=1s", func(o *Options) { o.Control.CandidateTTL = time.Second }},
	{"--force-ds", nil},
	{"--enable-dynamic-resource-allocation", nil},
	{"--enable-csi-node-aware-scheduling", nil},
	{"--enable-provisioning-requests=false", nil},
	{"--capacity-quotas-enabled=false", nil},
	{"--enable-proactive-scaleup=false", nil},
	{"--scheduler-config-file=", nil},
	{"--max-empty-bulk-delete=7", func(o *Options) { o.Control.MaxScaleDownParallelism = 7 }},
	{"--lease-resource-name=l", func(o *Options) { o.Lease.Name = "l" }},
	{"--aws-proxy-url=http://localhost:1", func(o *Options) { o.ProxyURL = "http://localhost:1" }},
	{"--caller-key-file=/k", func(o *Options) { o.CallerKeyFile = "/k" }},
	{"--inspect-address=", func(o *Options) { o.InspectAddress = "" }},
	{"--dry-run", func(o *Options) { o.Control.DryRun = true }},
	{"--withdraw-with-scale-in-protection", func(o *Options) { o.Control.ProtectedWithdrawal = true }},
	{"--consolidation", func(o *Options) { o.Control.Plan.Consolidation.Enabled = true }},
	{"--consolidation-min-saving=25%", func(o *Options) { o.Control.Plan.Consolidation.MinSaving = 0.25 }},
	{"--consolidation-max-nodes=7", func(o *Options) { o.Control.Plan.Consolidation.MaxNodes = 7 }},
	{"--consolidation-window=Sat-Sun 22:30-06:00", func(o *Options) {
		o.Control.Plan.Consolidation.Windows = []plan.Window{{Days: [7]bool{0: true, 6: true}, From: 1350 * time.Minute, Until: 6 * time.Hour}}
	}},
}

// withoutEffect is written as manifests write them: a switch bare, any other flag with a value.
var withoutEffect = strings.Fields(`
	kube-client-qps=5 kube-client-burst=10 kube-api-content-type=application/json user-agent=ca record-duplicated-events
	estimator=binpacking max-binpacking-time=5m max-nodegroup-binpacking-duration=10s fastpath-binpacking-enabled
	predicate-parallelism=4 cluster-snapshot-parallelism=16 frequent-loops-enabled parallel-scale-up salvo-scale-up
	salvo-scale-up-budget=1m async-node-groups scale-down-non-empty-candidates-count=30 scale-down-candidates-pool-ratio=0.1
	scale-down-candidates-pool-min-count=50 scale-down-simulation-timeout=30s unremovable-node-recheck-timeout=5m
	max-bulk-soft-taint-time=3s node-deletion-batcher-interval=0s dynamic-node-delete-delay-after-taint-enabled
	node-info-cache-expire-time=1h aws-use-static-instance-list profiling debugging-snapshot-enabled
	node-removal-latency-tracking-enabled max-node-skip-eval-time-tracker-enabled scaleup-simulation-for-skipped-node-groups-enabled
	cluster-name=prod regional gce-concurrent-refreshes=1 gce-mig-instances-min-refresh-wait-time=5s bulk-mig-instances-listing-enabled
	clusterapi-cloud-config-authoritative cloud-provider-gce-lb-src-cidrs=192.0.2.0/24 cloud-provider-gce-l7lb-src-cidrs=192.0.2.0/24
	leader-elect-resource-lock=leases leader-elect-resource-namespace=ops logtostderr alsologtostderr add_dir_header one_output
	skip_headers skip_log_headers legacy_stderr_threshold_behavior log-text-split-stream log-json-split-stream stderrthreshold=info
	alsologtostderrthreshold=info vmodule=a=4 log_dir=/l log_file=/l log_file_max_size=1 log_backtrace_at=a.go:1 log-flush-frequency=5s
	log-text-info-buffer-size=0 log-json-info-buffer-size=0 provisioning-request-initial-backoff-time=1m
	provisioning-request-max-backoff-time=10m provisioning-request-max-backoff-cache-size=1000 check-capacity-batch-processing
	check-capacity-provisioning-request-max-batch-size=10 check-capacity-provisioning-request-batch-timebox=10s
	check-capacity-processor-instance=a pod-injection-limit=5000 capacity-buffer-pod-dry-run-enabled grpc-expander-url=a:1
	grpc-expander-cert=/c parallel-drain node-autoprovisioning-enabled max-autoprovisioned-node-group-count=15
	gce-expander-ephemeral-storage-support max-failing-time=15m feature-gates=DynamicResourceAllocation=true
	force-ds=false enable-dynamic-resource-allocation=false enable-csi-node-aware-scheduling=false`)

func nameOf(arg string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
	return strings.ReplaceAll(name, "_", "-")
}

func TestEachFlagChangesWhatItShouldAndNothingElse(t *testing.T) {
	for _, c := range effects {
		want := parse(t)
		if c.change != nil {
			c.change(want)
		}
		if diff := cmp.Diff(want, parse(t, c.arg)); diff != "" {
			t.Errorf("%s:\n%s", c.arg, diff)
		}
	}
}

func TestFlagsWithoutEffectAreNamed(t *testing.T) {
	for _, arg := range withoutEffect {
		want := parse(t)
		want.NoEffect = []string{"--" + nameOf(arg)}
		if diff := cmp.Diff(want, parse(t, "--"+arg)); diff != "" {
			t.Errorf("%s:\n%s", arg, diff)
		}
	}
}

func TestUnsupportedFeaturesAreRefusedByName(t *testing.T) {
	for _, arg := range []string{"enable-provisioning-requests", "capacity-quotas-enabled=true", "enable-proactive-scaleup", "scheduler-config-file=/s"} {
		if _, err := Parse([]string{"--" + arg}); err == nil || !strings.HasPrefix(err.Error(), "--"+nameOf(arg)+" is not supported") {
			t.Errorf("%s: got %v", arg, err)
		}
	}
}

func TestEveryFlagHasATestedOutcomeAndHelp(t *testing.T) {
	tested := map[string]bool{}
	for _, c := range effects {
		tested[nameOf(c.arg)] = true
	}
	for _, arg := range withoutEffect {
		tested[nameOf(arg)] = true
	}
	help := strings.FieldsFunc(Help(), func(r rune) bool { return strings.ContainsRune(" =\n", r) })
	for _, s := range new(Flags).sections() {
		for _, row := range s.flags {
			if inHelp := slices.Contains(help, "--"+row.name); !tested[row.name] || !inHelp {
				t.Errorf("--%s: tested %v, in the help %v", row.name, tested[row.name], inHelp)
			}
		}
	}
}
