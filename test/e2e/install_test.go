//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/diagnosis"
)

// The steps follow one release through its life, each from where the last ended.
func TestInstall(t *testing.T) {
	r := newRelease(t, "fresh", "restricted")
	r.wantIn(r.helm("install", outriggerChart), "port-forward deployment/"+r.fullname()+" 8086", "system:serviceaccount:fresh:"+r.fullname())

	r.step("a refused role is explained", refusedRoleIsExplained)
	r.step("it recovers without a restart", recoversWithoutRestart)
	r.step("it scales up from zero", func(r *release) { r.growTo(2) })
	r.step("the commands in the notes work", notesCommandsWork)
	r.step("the core outlives a sidecar restart", coreOutlivesSidecar)
	r.step("a standby takes over", standbyTakesOver)
	r.step("it drains and scales down", drainsAndScalesDown)
}

func refusedRoleIsExplained(r *release) {
	pod := "pod/" + r.autoscalers(1, "running", running)[0].Name
	if report := r.credentials(pod); report.OK || report.Problem == nil || report.Problem.Code != diagnosis.RoleRefused {
		r.Fatalf("report = %+v, want the problem %s", report, diagnosis.RoleRefused)
	}
	var description string
	r.eventually("kubectl describe shows the diagnosis", func() bool {
		description = r.run("kubectl", "describe", pod)
		return strings.Contains(description, string(diagnosis.RoleRefused))
	})
	r.wantIn(description, "Readiness probe failed", "system:serviceaccount:fresh:"+r.fullname(), "Fix:")

	for port, path := range map[string]string{"8085": "/health-check", "8087": "/healthz"} {
		r.eventually(path+" passes", func() bool {
			status, _, _ := r.curl(pod, port, path)
			return status == http.StatusOK
		})
	}
	if out, err := r.try("helm", "test", r.name); err == nil {
		r.Errorf("helm test passed with a refused role:\n%s", out)
	}
	r.wantIn(r.run("kubectl", "logs", r.fullname()+"-test-aws-access"), string(diagnosis.RoleRefused))
	if ready(r.autoscalers(1, "running", running)[0]) {
		r.Error("the pod is ready")
	}
}

func recoversWithoutRestart(r *release) {
	suite.gate.trust(r.name, r.fullname())
	if got := restarts(r.autoscalers(1, "ready", ready)[0]); !slices.Equal(got, []int32{0, 0}) {
		r.Errorf("restarts = %v, want none", got)
	}
}

func notesCommandsWork(r *release) {
	deployment := "deployment/" + r.fullname()
	report := r.credentials(deployment)
	if !report.OK || report.Source != diagnosis.SourceIRSA || report.Region != region || report.Identity == "" {
		r.Errorf("report = %+v", report)
	}
	r.wantIn(r.run("kubectl", "exec", deployment, "-c", "awsproxy", "--", "awsproxy", "doctor"), "irsa")
	r.wantIn(r.run("kubectl", "exec", deployment, "--", "autoscaler", "status"), r.name)
	r.run("helm", "test", r.name, "--logs")
}

func coreOutlivesSidecar(r *release) {
	// There is no shell to kill it with, but a new name for the same image restarts it.
	pod := r.autoscalers(1, "ready", ready)[0]
	r.run("kubectl", "set", "image", "pod/"+pod.Name, "awsproxy="+strings.TrimSuffix(pod.Spec.InitContainers[0].Image, ":latest"))
	r.autoscalers(1, "ready, with only the sidecar restarted", func(p corev1.Pod) bool { return ready(p) && slices.Equal(restarts(p), []int32{1, 0}) })
	r.growTo(3)
}

func standbyTakesOver(r *release) {
	r.helm("upgrade", outriggerChart, "--set", "replicaCount=2")
	pods := r.autoscalers(2, "ready", ready)
	holder := r.leader()
	leader := slices.IndexFunc(pods, func(p corev1.Pod) bool { return strings.HasPrefix(holder, p.Name) })
	if leader < 0 {
		r.Fatalf("the lease is held by %q", holder)
	}
	r.run("kubectl", "delete", "pod", pods[leader].Name, "--wait=false")
	r.eventually("another pod holds the lease", func() bool { return !slices.Contains([]string{"", holder}, r.leader()) })
	r.growTo(4)
}

func drainsAndScalesDown(r *release) {
	r.deploy(small, 4)
	if nodes := r.awaitRunning(small, 4); len(nodes) < 2 {
		r.Fatalf("the pods are all on %v, so nothing needs a drain", nodes)
	}
	r.deploy(large, 0)
	r.awaitCapacity(1)
	r.awaitRunning(small, 4)
	r.deploy(small, 0)
	r.awaitCapacity(0)

	terminations := suite.cloud.terminations(r.name)
	if len(terminations) != 4 {
		r.Errorf("terminated by id: %v, want 4 instances", terminations)
	}
	for instance, problem := range terminations {
		if problem != nil {
			r.Errorf("terminating %s: %v", instance, problem)
		}
	}
}
