package report

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// The prefixes of the series that Cluster Autoscaler has too, and of Outrigger's own.
const (
	shared = "cluster_autoscaler_"
	own    = "outrigger_"
)

// counters is the series that accumulate, and so cannot be computed from a view.
type counters struct {
	shared, own []prometheus.Collector

	errors, scaledUp, scaledDown, failedScaleUps, failedNodes, evictions, skipped *prometheus.CounterVec
	gpusUp, gpusDown, gpusFailed                                                  *prometheus.CounterVec
	strays, eventsDropped                                                         prometheus.Counter
	steps, calls, removalLatency                                                  *prometheus.HistogramVec
	stepQuantiles                                                                 *prometheus.SummaryVec

	decisions, launchFailures *prometheus.CounterVec
	toRequest, toRunning      prometheus.Observer
}

func (r *Reporter) registry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), gauges{r})
	registry.MustRegister(r.counters.own...)
	// Beside a live Cluster Autoscaler, a second set of its series would corrupt every sum and alert.
	if !r.config.Control.DryRun {
		registry.MustRegister(r.counters.shared...)
	}
	return registry
}

func newCounters() *counters {
	c := &counters{}
	c.defineShared()
	c.defineOwn()
	// A series that first appears at 1 shows no increase, so alerts need the zeros.
	for _, kind := range []string{cloudProviderError, apiCallError} {
		c.errors.WithLabelValues(kind)
	}
	for _, reason := range []string{cloudProviderError, apiCallError, timeout, unfulfilled} {
		c.failedScaleUps.WithLabelValues(reason, "", "", "")
	}
	for _, reason := range []control.RemovalReason{control.Empty, control.Underutilized, control.Unready} {
		c.scaledDown.WithLabelValues(string(reason), "", "", "")
	}
	for _, limit := range resourceLimits {
		c.skipped.WithLabelValues("up", limit.reason)
		c.skipped.WithLabelValues("down", limit.reason)
	}
	c.scaledUp.WithLabelValues("", "", "")
	c.evictions.WithLabelValues("succeeded")
	c.evictions.WithLabelValues("failed")
	return c
}

func (c *counters) defineShared() {
	const resource, gpu, drivers = "gpu_resource_name", "gpu_name", "dra_drivers"
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return keep(&c.shared, prometheus.NewCounterVec(prometheus.CounterOpts{Name: shared + name, Help: help}, labels))
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return keep(&c.shared, prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: shared + name, Help: help, Buckets: buckets}, labels))
	}
	c.errors = counter("errors_total", "Failed reads and resizes of groups, failed removals and broken watches.", "type")
	c.scaledUp = counter("scaled_up_nodes_total", "Nodes requested.", resource, gpu, drivers)
	c.scaledDown = counter("scaled_down_nodes_total", "Nodes removed.", "reason", resource, gpu, drivers)
	c.failedScaleUps = counter("failed_scale_ups_total", "Scale-ups that failed.", "reason", resource, gpu, drivers)
	c.gpusUp = counter("scaled_up_gpu_nodes_total", "GPU nodes requested.", resource, gpu)
	c.gpusDown = counter("scaled_down_gpu_nodes_total", "GPU nodes removed.", "reason", resource, gpu)
	c.gpusFailed = counter("failed_gpu_scale_ups_total", "Scale-ups of GPU groups that failed.", "reason", resource, gpu)
	c.failedNodes = counter("failed_node_creations_total", "Nodes that were requested and did not come.", "reason")
	c.evictions = counter("evicted_pods_total", "Evictions.", "eviction_result")
	c.skipped = counter("skipped_scale_events_count", "Plans that a limit on the cluster's CPU or memory held back.", "direction", "reason")
	c.strays = counter("old_unregistered_nodes_removed_count", "Instances ended because they never registered a Node.").WithLabelValues()
	c.steps = histogram("function_duration_seconds", "Time taken by steps of the loop.", prometheus.ExponentialBuckets(0.0005, 2.5, 13), "function")
	c.calls = histogram("aws_request_duration_seconds", "Time taken by calls to AWS, through awsproxy.",
		[]float64{0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 2, 5, 10, 20, 30, 60}, "endpoint", "status")
	c.removalLatency = histogram("node_removal_latency_seconds", "Time from a node's being found unneeded to the end of its removal.",
		prometheus.ExponentialBuckets(1, 1.5, 22), "deleted")
	c.stepQuantiles = keep(&c.shared, prometheus.NewSummaryVec(prometheus.SummaryOpts{
		Name: shared + "function_duration_quantile_seconds", Help: "Time taken by steps of the loop in the last hour.",
		Objectives: map[float64]float64{0.5: 0.05, 0.9: 0.01, 0.99: 0.001}, MaxAge: time.Hour, AgeBuckets: 2,
	}, []string{"function"}))
}

func (c *counters) defineOwn() {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return keep(&c.own, prometheus.NewCounterVec(prometheus.CounterOpts{Name: own + name, Help: help}, labels))
	}
	histogram := func(name, help string, buckets ...float64) prometheus.Observer {
		return keep(&c.own, prometheus.NewHistogram(prometheus.HistogramOpts{Name: own + name, Help: help, Buckets: buckets}))
	}
	c.decisions = counter("decisions_total", "Actions and findings, as logged.", "action")
	c.launchFailures = counter("launch_failures_total", "Requests for which a group gave no node.", "group", "cause")
	c.eventsDropped = counter("events_dropped_total", "Kubernetes events given up because too many waited.").WithLabelValues()
	c.toRequest = histogram("unschedulable_to_requested_seconds", "Time from a pod's being refused by the scheduler to the request for its node.",
		0.5, 1, 2, 3, 5, 10, 20, 30, 60, 120, 300, 900)
	c.toRunning = histogram("unschedulable_to_scheduled_seconds", "Time from a pod's being refused to its being bound, for pods that a node was bought for.",
		10, 20, 30, 45, 60, 90, 120, 180, 300, 600, 900, 1800)
}

func keep[C prometheus.Collector](in *[]prometheus.Collector, c C) C {
	*in = append(*in, c)
	return c
}

func (c *counters) countCall(operation, status string, took time.Duration) {
	c.calls.WithLabelValues(operation, status).Observe(took.Seconds())
	// Other calls are optional, and one that the usual IAM policy denies must not trip an alert on errors.
	essential := operation == "DescribeAutoScalingGroups" || operation == "SetDesiredCapacity" || operation == "TerminateInstanceInAutoScalingGroup"
	if essential && status != "success" {
		c.errors.WithLabelValues(cloudProviderError).Inc()
	}
}

// countStep charges a step's time to each plan that it made, since the pure core cannot time its parts.
func (c *counters) countStep(before, v *control.View, took time.Duration) {
	if !acting(v) {
		return
	}
	charge := func(function string) {
		c.steps.WithLabelValues(function).Observe(took.Seconds())
		c.stepQuantiles.WithLabelValues(function).Observe(took.Seconds())
	}
	charge("main")
	plannedUp, plannedDown := v.PlannedUp.After(before.PlannedUp), v.PlannedDown.After(before.PlannedDown)
	if plannedUp {
		charge("scaleUp")
	}
	if plannedDown {
		charge("findUnneeded")
		charge("scaleDown")
	}
	for _, limit := range resourceLimits {
		if plannedUp && heldBy(v.Needs, limit.growth) {
			c.skipped.WithLabelValues("up", limit.reason).Inc()
		}
		if plannedDown && slices.ContainsFunc(v.Nodes, limit.stopsRemoval) {
			c.skipped.WithLabelValues("down", limit.reason).Inc()
		}
	}
	if before.ClusterCurrent && !v.ClusterCurrent {
		c.errors.WithLabelValues(apiCallError).Inc()
	}
}

func (c *counters) countDecision(v *control.View, d *control.Decision) {
	c.decisions.WithLabelValues(string(d.Kind)).Inc()
	if !v.Leading {
		return // a standby sees the leader's launches fail too, and a sum over replicas would count them twice
	}
	switch d.Kind {
	case control.ScaledUp:
		countNodes(c.scaledUp, c.gpusUp, d.Nodes, groupNode(v, d.Group))
		observeWaits(c.toRequest, d)
	case control.PodsServed:
		observeWaits(c.toRunning, d)
	case control.ScaleUpRefused, control.LaunchFailed:
		reason := failureReason(d.Cause)
		countNodes(c.failedScaleUps, c.gpusFailed, 1, groupNode(v, d.Group), reason)
		c.failedNodes.WithLabelValues(reason).Add(float64(d.Nodes))
		c.launchFailures.WithLabelValues(d.Group, string(d.Cause)).Inc()
	case control.Removed:
		countNodes(c.scaledDown, c.gpusDown, 1, d.Node, string(d.Removal))
		observeSince(c.removalLatency.WithLabelValues("true"), d.Since, d.At)
	case control.RemovalAbandoned:
		observeSince(c.removalLatency.WithLabelValues("false"), d.Since, d.At)
	case control.RemovalFailed:
		c.errors.WithLabelValues(apiCallError).Inc()
	case control.Evicted:
		c.evictions.WithLabelValues("succeeded").Add(float64(len(d.Pods)))
	case control.EvictionFailed:
		c.evictions.WithLabelValues("failed").Add(float64(len(d.Pods)))
	case control.StrayRemoved:
		c.strays.Inc()
	default:
	}
}

// countNodes adds to a counter that is labelled by GPU and, if the node has one, to its twin for GPU nodes.
func countNodes(all, gpus *prometheus.CounterVec, n int, node *model.Node, labels ...string) {
	resource, name := gpuOf(node)
	labels = append(labels, resource, name)
	if resource != "" {
		gpus.WithLabelValues(labels...).Add(float64(n))
	}
	const draDrivers = ""
	all.WithLabelValues(append(labels, draDrivers)...).Add(float64(n))
}

// observeWaits records one wait for each pod. A pod that the scheduler had not yet tried has waited as
// long as the sibling that it was counted with.
func observeWaits(o prometheus.Observer, d *control.Decision) {
	for _, pod := range d.Pods {
		if pod.Refused != 0 {
			observeSince(o, pod.Refused.Time(), d.At)
		} else {
			observeSince(o, d.Since, d.At)
		}
	}
}

func observeSince(o prometheus.Observer, since, now time.Time) {
	if !since.IsZero() {
		o.Observe(max(now.Sub(since).Seconds(), 0))
	}
}
