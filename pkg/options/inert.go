package options

import "strings"

// inertFamilies is the flags that change nothing here, by the reason why. Switches may be given bare.
var inertFamilies = []struct{ reason, switches, values string }{
	{
		reason:   "Outrigger tunes its own Kubernetes client",
		switches: "record-duplicated-events",
		values:   "kube-client-qps kube-client-burst kube-api-content-type user-agent",
	},
	{
		reason:   "One plan covers all groups as soon as the cluster changes",
		switches: "fastpath-binpacking-enabled frequent-loops-enabled parallel-scale-up salvo-scale-up async-node-groups",
		values:   "estimator max-binpacking-time max-nodegroup-binpacking-duration predicate-parallelism cluster-snapshot-parallelism salvo-scale-up-budget",
	},
	{
		reason:   "Every node is judged in every scale-down plan",
		switches: "dynamic-node-delete-delay-after-taint-enabled parallel-drain",
		values: "scale-down-non-empty-candidates-count scale-down-candidates-pool-ratio scale-down-candidates-pool-min-count " +
			"scale-down-simulation-timeout unremovable-node-recheck-timeout max-bulk-soft-taint-time node-deletion-batcher-interval",
	},
	{
		reason:   "A template lasts until its group changes, and awsproxy falls back on its built-in instance types unasked",
		switches: "aws-use-static-instance-list",
		values:   "node-info-cache-expire-time",
	},
	{
		reason: "/health-check does not fail because AWS or the API server does",
		values: "max-failing-time",
	},
	{
		reason: "The explain, status and snapshot commands take the place of these diagnostics",
		switches: "profiling debugging-snapshot-enabled node-removal-latency-tracking-enabled max-node-skip-eval-time-tracker-enabled " +
			"scaleup-simulation-for-skipped-node-groups-enabled",
	},
	{
		reason: "They are for other clouds",
		switches: "regional bulk-mig-instances-listing-enabled clusterapi-cloud-config-authoritative node-autoprovisioning-enabled " +
			"gce-expander-ephemeral-storage-support",
		values: "cluster-name gce-concurrent-refreshes gce-mig-instances-min-refresh-wait-time cloud-provider-gce-lb-src-cidrs " +
			"cloud-provider-gce-l7lb-src-cidrs max-autoprovisioned-node-group-count",
	},
	{
		reason: "The lock is always a Lease in --namespace",
		values: "leader-elect-resource-lock leader-elect-resource-namespace",
	},
	{
		reason: "The log always goes to standard error, unbuffered",
		switches: "logtostderr alsologtostderr add-dir-header one-output skip-headers skip-log-headers legacy-stderr-threshold-behavior " +
			"log-text-split-stream log-json-split-stream",
		values: "stderrthreshold alsologtostderrthreshold vmodule log-dir log-file log-file-max-size log-backtrace-at log-flush-frequency " +
			"log-text-info-buffer-size log-json-info-buffer-size",
	},
	{
		reason:   "They tune something that Outrigger does not have",
		switches: "check-capacity-batch-processing capacity-buffer-pod-dry-run-enabled",
		values: "provisioning-request-initial-backoff-time provisioning-request-max-backoff-time provisioning-request-max-backoff-cache-size " +
			"check-capacity-provisioning-request-max-batch-size check-capacity-provisioning-request-batch-timebox " +
			"check-capacity-processor-instance pod-injection-limit grpc-expander-url grpc-expander-cert",
	},
}

func inertFlags() []flag {
	var flags []flag
	for _, family := range inertFamilies {
		for name := range strings.FieldsSeq(family.switches) {
			flags = append(flags, flag{name: name, value: unreadBoolean(), help: family.reason})
		}
		for name := range strings.FieldsSeq(family.values) {
			flags = append(flags, flag{name: name, value: unread("VALUE"), help: family.reason})
		}
	}
	return flags
}
