//go:build e2e

package e2e

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A workload is a Deployment that only the release's own group can hold.
type workload struct{ name, cpu string }

var (
	large = workload{"large", "1500m"} // one to a node
	small = workload{"small", "100m"}  // spread out while there are nodes, but all fit on one
)

const workloadManifest = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[3]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      nodeSelector: {%[4]s: %[5]s}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: %[1]s}}}
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: work
          image: localhost/never-pulled
          resources: {requests: {cpu: %[2]s}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
`

func (r *release) deploy(w workload, replicas int) {
	r.Helper()
	r.run("kubectl", "apply", "--filename", r.write(w.name+".yaml", fmt.Sprintf(workloadManifest, w.name, w.cpu, replicas, groupLabel, r.name)))
}

// awaitRunning returns the nodes that the workload's pods run on.
func (r *release) awaitRunning(w workload, replicas int) (nodes []string) {
	r.Helper()
	r.eventually(fmt.Sprintf("%d %s pods run", replicas, w.name), func() bool {
		pods := r.pods("app=" + w.name)
		nodes = nil
		for _, p := range pods {
			nodes = append(nodes, p.Spec.NodeName)
		}
		return len(pods) == replicas && !slices.ContainsFunc(pods, func(p corev1.Pod) bool { return !running(p) || p.DeletionTimestamp != nil })
	})
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

func (r *release) desiredCapacity() int {
	r.Helper()
	desired, err := suite.cloud.desiredCapacity(r.Context(), r.name)
	r.check(err)
	return desired
}

func (r *release) wantCapacity(want int) {
	r.Helper()
	if got := r.desiredCapacity(); got != want {
		r.Fatalf("desired capacity is %d, want %d", got, want)
	}
}

// growTo checks that the group gains exactly the nodes that the pods need.
func (r *release) growTo(nodes int) {
	r.Helper()
	r.deploy(large, nodes)
	r.awaitRunning(large, nodes)
	r.wantCapacity(nodes)
}

func (r *release) awaitCapacity(want int) {
	r.Helper()
	r.eventually(fmt.Sprintf("desired capacity is %d", want), func() bool { return r.desiredCapacity() == want })
}
