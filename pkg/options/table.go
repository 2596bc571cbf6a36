package options

import (
	"github.com/spf13/pflag"

	"github.com/outrigger-autoscaler/outrigger/pkg/callerkey"
	"github.com/outrigger-autoscaler/outrigger/pkg/report/inspect"
)

// section is flags that share a subject and a treatment.
type section struct {
	title     string
	treatment treatment
	intro     string
	flags     []flag
}

// treatment is what becomes of a flag that is given.
type treatment uint8

const (
	honoured treatment = iota
	// builtIn flags switch on what Outrigger always does, so any value but true has no effect.
	builtIn
	inert
	// refused flags stop the program when they are switched on.
	refused
)

// flag is one row of the table. Its default is parsed like any other value, so the two cannot disagree.
type flag struct {
	name, fallback string
	value          *value
	help           string
}

func (f flag) addTo(set *pflag.FlagSet) {
	if f.fallback != "" {
		if err := f.value.Set(f.fallback); err != nil {
			panic("default of --" + f.name + ": " + err.Error())
		}
	}
	shorthand := ""
	if len(f.name) == 1 {
		shorthand = f.name
	}
	added := set.VarPF(f.value, f.name, shorthand, f.help)
	added.Hidden = true
	if f.value.form == boolForm {
		added.NoOptDefVal = "true"
	}
}

func (f *Flags) sections() []section {
	return []section{
		{title: "Groups", flags: f.groupFlags()},
		{title: "Scale-up", flags: f.scaleUpFlags()},
		{title: "Limits", flags: f.limitFlags()},
		{title: "Slow and failed nodes", flags: f.failureFlags()},
		{title: "Scale-down", flags: f.scaleDownFlags()},
		{title: "Drains", flags: f.drainFlags()},
		{title: "Connections and leader election", flags: f.connectionFlags()},
		{title: "Status, health and logs", flags: f.outputFlags()},
		{title: "Outrigger's own", intro: "Cluster Autoscaler does not have these.", flags: f.ownFlags()},
		{title: "Always on", treatment: builtIn, flags: builtInFlags(),
			intro: "Outrigger does this whatever the flag says. Any value but true is named at start-up as having no effect."},
		{title: "Not supported", treatment: refused, flags: refusedFlags(),
			intro: "Switching one of these on stops the program with a line that names it. So does --expander=grpc."},
		{title: "Accepted, with no effect", treatment: inert, flags: inertFlags(),
			intro: "One line at start-up names those that were given."},
	}
}

func (f *Flags) groupFlags() []flag {
	o, t := &f.out, &f.out.Control.Template
	return []flag{
		{"cloud-provider", "aws", oneOf(new(string), "aws"), "The cloud. Outrigger runs on AWS only."},
		{"node-group-auto-discovery", "", discoveryTags(&o.Discovery), "Manage the groups that have all of these tags, with their own minimum and maximum. A key alone matches any value. Repeats add to the one set."},
		{"nodes", "", namedGroups(&o.Discovery), "Manage this group, with these bounds in place of its own."},
		{"startup-taint", "", taintKeys(&t.StartupTaints), "A taint that new nodes carry until they are usable."},
		{"ignore-taint", "", taintKeys(&t.StartupTaints), "The old name of --startup-taint."},
		{"startup-taint-prefix", "", names("PREFIX", &t.StartupTaintPrefixes), "As --startup-taint, for every key with this prefix."},
		{"status-taint", "", taintKeys(&t.StatusTaints), "A taint that comes and goes on working nodes, and that new nodes will not have."},
		{"scale-from-unschedulable", "false", boolean(&t.ScaleFromUnschedulable), "Let a cordoned node stand for its group's new nodes."},
	}
}

func (f *Flags) scaleUpFlags() []flag {
	c, p := &f.out.Control, &f.out.Control.Plan
	return []flag{
		{"expander", "", expanders(&p.Expanders), "How to choose among groups: price, priority, least-waste, most-pods, least-nodes or random, each narrowing the choice of the one before. Unset, the cheapest fleet at On-Demand list prices is bought."},
		{"scan-interval", "10s", period(&c.ScanInterval), "The longest pause of an idle loop. Changes in the cluster wake it at once."},
		{"new-pod-scale-up-delay", "0s", duration(&p.NewPodScaleUpDelay), "Buy nothing for pods younger than this."},
		{"expendable-pods-priority-cutoff", "-10", priority(&p.ExpendablePriorityCutoff), "Pods of lower priority neither get a node nor keep one."},
		{"bypassed-scheduler-names", "", names("NAME,...", &p.BypassedSchedulers), "Count these schedulers' pods before they are marked unschedulable."},
		{"allowed-scheduler-names", "", names("NAME,...", &p.AllowedSchedulers), "Buy nodes only for these schedulers' pods."},
		{"scale-up-from-zero", "true", boolean(&c.ScaleUpFromZero), "Scale up even when the cluster has no ready node."},
		{"enforce-node-group-min-size", "false", boolean(&c.EnforceMinSize), "Raise a group that is below its minimum."},
		{"balance-similar-node-groups", "false", boolean(&p.Balance.Enabled), "Grow similar groups together, the smallest first."},
		{"balancing-ignore-label", "", names("LABEL", &p.Balance.IgnoreLabels), "A label in which similar groups may differ."},
		{"balancing-label", "", names("LABEL", &p.Balance.Labels), "Call groups similar when they agree on these labels, whatever else differs."},
		{"memory-difference-ratio", "0.015", share(&p.Balance.MemoryRatio), "How far the memory of similar groups may differ."},
		{"max-allocatable-difference-ratio", "0.05", share(&p.Balance.AllocatableRatio), "How far their allocatable resources may differ."},
		{"max-free-difference-ratio", "0.05", share(&p.Balance.FreeRatio), "How far what their DaemonSets leave free may differ."},
		{"capacity-buffer-controller-enabled", "false", boolean(&f.out.Buffers.Controller), "Keep the status of CapacityBuffer objects up to date."},
		{"capacity-buffer-pod-injection-enabled", "false", boolean(&f.out.Buffers.Injection), "Keep the spare room that CapacityBuffer objects ask for."},
	}
}

func (f *Flags) limitFlags() []flag {
	p := &f.out.Control.Plan
	return []flag{
		{"max-nodes-total", "0", count(&p.Limits.Nodes, 0), "The most nodes in the cluster, unmanaged ones included; 0 is no limit."},
		{"max-nodes-per-scaleup", "1000", count(&p.MaxNodesPerScaleUp, 0), "The most nodes that one decision adds; 0 is no limit."},
		{"cores-total", "0:320000", bounds(&p.Limits.Cores), "The cluster's CPU cores. The minimum only stops scale-down."},
		{"memory-total", "0:6400000", bounds(&p.Limits.MemoryGiB), "The cluster's memory in GiB. The minimum only stops scale-down."},
		{"gpu-total", "", gpuBounds(&p.Limits.GPUs), "The cluster's GPUs of one type, as the k8s.amazonaws.com/accelerator label names it."},
	}
}

func (f *Flags) failureFlags() []flag {
	c := &f.out.Control
	return []flag{
		{"max-node-provision-time", "15m", period(&c.MaxProvisionTime), "How long a request may take to become a node."},
		{"max-node-startup-time", "15m", period(&c.MaxStartupTime), "How long a new Node may take to become ready."},
		{"initial-node-group-backoff-duration", "5m", duration(&c.InitialBackoff), "How long a group is passed over after a failure. It doubles with each further one."},
		{"max-node-group-backoff-duration", "30m", duration(&c.MaxBackoff), "The longest backoff."},
		{"node-group-backoff-reset-timeout", "3h", duration(&c.BackoffReset), "How long after its last failure a group starts again from the first backoff."},
		{"max-total-unready-percentage", "45", percentage(&c.MaxUnreadyPercent), "Stop scaling while more than this part of the managed nodes is unready."},
		{"ok-total-unready-count", "3", count(&c.OKUnreadyCount, 0), "This many unready nodes never stop scaling."},
		{"force-delete-unregistered-nodes", "false", boolean(&c.ForceDeleteStrays), "End instances that never joined even in a group at its minimum."},
		{"force-delete-failed-nodes", "false", boolean(&c.ForceDeleteFailed), "Give up failed launches even in a group at its minimum."},
	}
}

func (f *Flags) scaleDownFlags() []flag {
	c, p := &f.out.Control, &f.out.Control.Plan
	return []flag{
		{"scale-down-enabled", "true", boolean(&c.ScaleDown), "Remove unneeded nodes."},
		{"scale-down-unready-enabled", "true", boolean(&p.ScaleDownUnready), "Remove unready ones too."},
		{"scale-down-utilization-threshold", "0.5", share(&p.Removal.UtilizationThreshold), "A node may go when neither its CPU nor its memory is requested beyond this share."},
		{"scale-down-gpu-utilization-threshold", "0.5", share(&p.Removal.GPUUtilizationThreshold), "The same for a GPU node, which is judged by its GPUs alone."},
		{"ignore-daemonsets-utilization", "false", boolean(&p.Removal.IgnoreDaemonSetsUtilization), "Leave DaemonSet pods out of utilization."},
		{"ignore-mirror-pods-utilization", "false", boolean(&p.IgnoreMirrorPodsUtilization), "Leave mirror pods out of utilization."},
		{"scale-down-unneeded-time", "10m", duration(&p.Removal.UnneededTime), "How long a node must be unneeded, without a break, before it goes."},
		{"scale-down-unready-time", "20m", duration(&p.Removal.UnreadyTime), "The same for an unready node."},
		{"scale-down-delay-after-add", "10m", duration(&c.DelayAfterAdd), "Remove nothing for this long after a scale-up."},
		{"scale-down-delay-after-delete", "0s", duration(&c.DelayAfterDelete), "Remove nothing for this long after a removal."},
		{"scale-down-delay-after-failure", "3m", duration(&c.DelayAfterFailure), "Remove nothing for this long after a failed removal."},
		{"scale-down-delay-type-local", "true", boolean(&c.DelayPerGroup), "Apply those three delays to the group concerned. False applies them to the whole cluster."},
		{"skip-nodes-with-system-pods", "true", boolean(&p.SkipSystemPods), "A kube-system pod with no disruption budget keeps its node."},
		{"blocking-system-pod-distruption-timeout", "1h", duration(&p.SystemPodTimeout), "The age at which such a pod stops keeping it. The spelling is Cluster Autoscaler's."},
		{"skip-nodes-with-local-storage", "true", boolean(&p.SkipLocalStorage), "A pod with a hostPath volume, or an emptyDir on disk, keeps its node."},
		{"skip-nodes-with-custom-controller-pods", "true", boolean(&p.SkipCustomControllerPods), "A pod whose controller is not one of Kubernetes' own keeps its node."},
		{"min-replica-count", "0", count(&p.MinReplicaCount, 0), "A pod of a ReplicaSet or ReplicationController with fewer replicas keeps its node."},
		{"max-bulk-soft-taint-count", "10", count(&c.SoftTaintBatch, 0), "How many unneeded nodes are marked at a time; 0 turns the mark off."},
		{"node-deletion-candidate-ttl", "0s", duration(&c.CandidateTTL), "After a restart, distrust unneeded marks older than this; 0 trusts them all."},
	}
}

func (f *Flags) drainFlags() []flag {
	c, d := &f.out.Control, &f.out.Control.Drain
	return []flag{
		{"max-scale-down-parallelism", "10", count(&c.MaxScaleDownParallelism, 0), "The most removals at a time."},
		{"max-empty-bulk-delete", "", count(&f.bulkDelete, 0), "The old name of --max-scale-down-parallelism, which wins if both are given."},
		{"max-drain-parallelism", "1", count(&c.MaxDrainParallelism, 0), "The most of those that need evictions."},
		{"cordon-node-before-terminating", "true", boolean(&d.Cordon), "Cordon a node as well as tainting it."},
		{"node-delete-delay-after-taint", "5s", duration(&d.DelayAfterTaint), "The wait between tainting a node and reading its pods again."},
		{"max-graceful-termination-sec", "600", count(&f.graceSeconds, 0), "The longest grace period that an evicted pod gets, in seconds; 0 is no limit."},
		{"drain-priority-config", "", drainTiers(&d.Tiers), "Evict by rising priority, with a longest grace period for each tier, in place of --max-graceful-termination-sec."},
		{"max-pod-eviction-time", "2m", duration(&d.MaxEvictionTime), "How long a refused eviction is retried before the drain is given up."},
		{"daemonset-eviction-for-empty-nodes", "false", boolean(&d.EvictDaemonsEmpty), "Evict DaemonSet pods from an otherwise empty node."},
		{"daemonset-eviction-for-occupied-nodes", "true", boolean(&d.EvictDaemonsOccupied), "Evict them from a drained node, after its other pods."},
		{"node-deletion-delay-timeout", "2m", duration(&d.DeletionDelayTimeout), "How long a delay-deletion annotation can hold a termination."},
	}
}

func (f *Flags) connectionFlags() []flag {
	o := &f.out
	return []flag{
		{"kubeconfig", "", text("FILE", &o.Kubeconfig), "How to reach the cluster. Unset, the pod's service account is used."},
		{"kubernetes", "", text("URL", &o.APIServer), "The API server, if not the one in the kubeconfig or the pod's environment."},
		{"namespace", "kube-system", objectName(&o.Namespace), "Where the lease and the status and priority ConfigMaps are."},
		{"cloud-config", "", text("FILE", &f.cloudConfig), "AWS endpoint overrides. They are awsproxy's to read, so here the flag only logs a warning to pass it there."},
		{"leader-elect", "true", boolean(&o.Lease.Enabled), "Act only while holding the lease."},
		{"leader-elect-resource-name", "cluster-autoscaler", objectName(&o.Lease.Name), "The lease's name. Sharing Cluster Autoscaler's keeps the two from acting at once."},
		{"lease-resource-name", "", objectName(&f.oldLeaseName), "The old name of --leader-elect-resource-name, which wins if both are given."},
		{"leader-elect-lease-duration", "15s", period(&o.Lease.Duration), "How long others wait for a silent leader."},
		{"leader-elect-renew-deadline", "10s", period(&o.Lease.RenewDeadline), "How long a leader goes on without renewing."},
		{"leader-elect-retry-period", "2s", period(&o.Lease.RetryPeriod), "The pause between attempts to take or renew the lease."},
	}
}

func (f *Flags) outputFlags() []flag {
	o := &f.out
	return []flag{
		{"address", ":8085", listenAddress(&o.Address), "Where /metrics and /health-check are served."},
		{"write-status-configmap", "true", boolean(&o.WriteStatus), "Write the status ConfigMap."},
		{"status-config-map-name", "cluster-autoscaler-status", objectName(&o.StatusConfigMap), "Its name."},
		{"emit-per-nodegroup-metrics", "false", boolean(&o.PerGroupMetrics), "Serve the cluster_autoscaler_node_group_* series."},
		{"max-inactivity", "10m", period(&o.MaxInactivity), "/health-check fails when the loop has been stuck for this long, or for two scan intervals if that is longer."},
		{"max-startup-time", "20m", period(&o.MaxStartup), "The same for the loop's first step."},
		{"v", "0", count(&o.Log.Verbosity, 0), "Verbosity. Every action and its reason is logged at 0; 5 and above add debugging detail and the Kubernetes client's own log."},
		{"logging-format", "text", oneOf(&o.Log.Format, "text", "json"), "The format of the log, which goes to standard error."},
	}
}

func (f *Flags) ownFlags() []flag {
	o, c := &f.out, &f.out.Control.Plan.Consolidation
	return []flag{
		{"aws-proxy-url", "http://127.0.0.1:8086", loopbackURL(&o.ProxyURL), "Where awsproxy listens. Loopback only."},
		{"caller-key-file", callerkey.DefaultPath, text("FILE", &o.CallerKeyFile), "The key, made by awsproxy, with which requests to it are signed."},
		{"inspect-address", inspect.DefaultAddress, loopbackAddress(&o.InspectAddress), "Where the status page and the answers for explain and status are served. Loopback only; empty turns them off."},
		{"dry-run", "false", boolean(&o.Control.DryRun), "Plan beside another autoscaler and report the differences. Take no lease and write nothing."},
		{"withdraw-with-scale-in-protection", "false", boolean(&o.Control.ProtectedWithdrawal), "Withdraw an unfilled request from a group that has nodes, protecting them from scale-in meanwhile. Needs autoscaling:SetInstanceProtection."},
		{"consolidation", "false", boolean(&c.Enabled), "Remove any node whose pods fit elsewhere, and replace nodes by cheaper ones."},
		{"consolidation-min-saving", "0.05", saving(&c.MinSaving), "The share of the replaced nodes' price that a replacement must save."},
		{"consolidation-max-nodes", "10", count(&c.MaxNodes, 1), "The most nodes that one replacement removes."},
		{"consolidation-window", "", windows(&c.Windows), "When a replacement may start, in UTC, such as 'Mon-Fri 22:00-06:00', 'Sat,Sun' or '02:00-05:00'. Unset, at any time."},
	}
}

func builtInFlags() []flag {
	return []flag{
		{"force-ds", "", unreadBoolean(), "A new node's room is what every matching DaemonSet leaves."},
		{"enable-dynamic-resource-allocation", "", unreadBoolean(), "Resource claims count wherever the cluster has them."},
		{"enable-csi-node-aware-scheduling", "", unreadBoolean(), "Volume attachment limits count on new nodes too."},
		{"feature-gates", "", unread("NAME=BOOL,..."), "Scheduling follows the fields that the API server stores, which the cluster's own gates decide."},
	}
}

func refusedFlags() []flag {
	return []flag{
		{"enable-provisioning-requests", "", unreadBoolean(), "ProvisioningRequest controller"},
		{"capacity-quotas-enabled", "", unreadBoolean(), "CapacityQuota limits"},
		{"enable-proactive-scaleup", "", unreadBoolean(), "scale-up for pods that do not exist yet"},
		{"scheduler-config-file", "", unread("FILE"), "scheduler plugins to configure"},
	}
}
