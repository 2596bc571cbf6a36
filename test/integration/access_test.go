//go:build integration

package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/outrigger-autoscaler/outrigger/test/fakeaws"
	"github.com/outrigger-autoscaler/outrigger/test/stack"
)

// Nothing restarts a program in these tests, so a pod that runs in the end also shows that neither exited.

func TestARefusedRoleIsDiagnosedAndRecoveredFrom(t *testing.T) {
	w := newWorld(t, stack.Options{}, xlarge("general", 0))
	w.Cloud.SetFaults(fakeaws.Faults{STS: fakeaws.RoleRefused})
	w.Cloud.SetRole(fakeaws.NodeRole, fakeaws.Everything) // a tempting way out
	web := stack.Workload{Name: "web", Replicas: 1, CPU: quarterNode}
	w.deploy(web)
	r := w.start("a")

	diagnosis := []string{"role-refused", "system:serviceaccount:kube-system:cluster-autoscaler"}
	w.awaitStatus(diagnosis...)
	w.awaitEvent(diagnosis...)
	w.awaitHealthy(r)
	if _, body := get(r.Endpoint, "/debug/credentials"); !containsAll(body, diagnosis) {
		t.Errorf("/debug/credentials: %s", body)
	}
	if status, body := get(r.ProxyMetrics, "/readyz"); status != http.StatusServiceUnavailable || !strings.Contains(body, "role-refused") {
		t.Errorf("/readyz: %d %s", status, body)
	}

	w.Cloud.SetFaults(fakeaws.Faults{})
	w.run(web)
	w.eventually("the diagnosis is withdrawn", func() bool {
		status, _ := get(r.ProxyMetrics, "/readyz")
		return status == http.StatusOK && !strings.Contains(w.status(), "role-refused")
	})
}

func TestAMissingProxyIsNamedAndWaitedFor(t *testing.T) {
	w := newWorld(t, stack.Options{}, xlarge("general", 0))
	web := stack.Workload{Name: "web", Replicas: 1, CPU: quarterNode}
	w.deploy(web)
	r := w.NewReplica("a", stack.FreeAddresses())
	w.must(r.Core.Start())
	w.awaitStatus("awsproxy")
	w.awaitEvent("awsproxy")
	w.awaitHealthy(r)

	w.must(r.Proxy.Start())
	w.run(web)
}

func TestAnOutageOfAWSIsReportedAndScaleDownResumes(t *testing.T) {
	w := newWorld(t, stack.Options{}, xlarge("general", 1))
	web := stack.Workload{Name: "web", Replicas: 4, CPU: quarterNode}
	w.deploy(web)
	w.run(web)
	w.start("a", quickScaleDown...)
	w.awaitStatus("name: general")

	w.Cloud.SetFaults(fakeaws.Faults{Down: fakeaws.Everything})
	web.Replicas = 0
	w.deploy(web)
	w.awaitStatus("unreachable")
	w.Cloud.SetFaults(fakeaws.Faults{})
	w.settle(0)
	w.awaitDesired("general", 0)
}

func TestTheAutoscalerStartsWithoutTheAPIServer(t *testing.T) {
	w := newWorld(t, stack.Options{}, xlarge("general", 0))
	web := stack.Workload{Name: "web", Replicas: 1, CPU: quarterNode}
	w.deploy(web)
	w.until("the pod exists", func(c stack.Census) bool { return len(c.Pods) == 1 })
	plane.KillAPIServer()
	r := w.start("a")
	w.awaitHealthy(r)
	w.must(plane.StartAPIServer(t.Context()))
	w.run(web)
	w.boughtExactly("general", 1)
}
