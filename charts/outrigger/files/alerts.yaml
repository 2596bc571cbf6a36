# The chart replaces $scope with label matchers for one release's series.
- alert: OutriggerNoLeader
  expr: absent(outrigger_leader{$scope} == 1)
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: No Outrigger replica is acting, so nothing scales.
    description: The pod is down or not scraped, or another autoscaler holds the lease. Run `kubectl describe` on the pod.
- alert: OutriggerAWSProblem
  expr: max by (namespace, code) (outrigger_aws_access_problem{$scope})
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: Outrigger cannot use AWS ({{ $labels.code }}).
    description: "`autoscaler status` in the pod gives the cause and the fix; docs/troubleshooting.md explains {{ $labels.code }}."
- alert: OutriggerClusterOutOfSight
  expr: min by (namespace) (outrigger_cluster_current{$scope}) == 0
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: An Outrigger replica cannot watch the API server.
    description: It removes nothing meanwhile. Its log names the watch that fails.
- alert: OutriggerHalted
  expr: max by (namespace) (cluster_autoscaler_cluster_safe_to_autoscale{$scope}) == 0
  for: 10m
  labels: {severity: critical}
  annotations:
    summary: Outrigger has stopped scaling.
    description: Too many nodes are unready, or AWS or the cluster is out of sight. `autoscaler status` says which.
- alert: OutriggerPodsUnserved
  expr: max by (namespace) (outrigger_pending_pods{$scope, outcome="no-group-can-help"}) > 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: "{{ $value }} pending pods will get no node."
    description: "`autoscaler explain pod NAMESPACE/NAME` gives the reason for each group."
- alert: OutriggerLaunchesFailing
  # A counter's first failure shows no increase, so a series that is new counts too.
  expr: >-
    sum by (namespace, group, cause) (increase(outrigger_launch_failures_total{$scope}[30m])) > 0
    or sum by (namespace, group, cause) (outrigger_launch_failures_total{$scope} unless outrigger_launch_failures_total{$scope} offset 30m) > 0
  # Longer than the window, so one failure that another group made up for stays quiet.
  for: 35m
  labels: {severity: warning}
  annotations:
    summary: Group {{ $labels.group }} keeps failing to launch nodes ({{ $labels.cause }}).
    description: "`autoscaler status` shows AWS's own message."
- alert: OutriggerCapacityOwed
  expr: max by (namespace, group) (outrigger_group_nodes{$scope, state="owed"}) > 0
  for: 1h
  labels: {severity: info}
  annotations:
    summary: AWS still owes group {{ $labels.group }} {{ $value }} nodes.
    description: The request could be neither filled nor safely withdrawn. Nodes that arrive unneeded are removed at once.
- alert: OutriggerLeftPaused
  expr: max by (namespace, scope) (outrigger_pauses{$scope}) > 0
  for: 6h
  labels: {severity: info}
  annotations:
    summary: Outrigger has been paused for hours ({{ $labels.scope }}).
    description: "`autoscaler resume` lifts the pause."
