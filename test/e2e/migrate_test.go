//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// identities changes if the Deployment or the service account is made anew.
func (r *release) identities() string {
	return r.run("kubectl", "get", "deployment/"+r.fullname(), "serviceaccount/"+r.fullname(), "--output=jsonpath={.items[*].metadata.uid}")
}

func TestHelmUpgradeFromClusterAutoscalerAndBack(t *testing.T) {
	r := newRelease(t, "upgrade", "baseline")
	suite.gate.trust(r.name, r.fullname())
	// Pod labels are part of the immutable selector.
	r.helm("install", caShapedChart, "--set", "podLabels.team=platform")
	r.autoscalers(1, "the predecessor", readyPredecessor)
	before := r.identities()

	if out, err := r.try("helm", "upgrade", r.name, outriggerChart, "--reuse-values"); err == nil || !strings.Contains(out, "--reset-then-reuse-values") {
		r.Fatalf("--reuse-values, which drops the chart's defaults: %v\n%s", err, out)
	}
	r.run("helm", "upgrade", r.name, outriggerChart, "--reset-then-reuse-values")
	r.autoscalers(1, "Outrigger", readyOutrigger)
	r.growTo(1)

	r.run("helm", "rollback", r.name, "1")
	r.autoscalers(1, "the predecessor", readyPredecessor)
	if after := r.identities(); after != before {
		r.Errorf("objects were replaced: UIDs %s became %s", before, after)
	}
}

// This is what Argo CD does. It also tries the pod's other shape: a plain
// sidecar, on the node's network.
func TestServerSideApplyBothWays(t *testing.T) {
	r := newRelease(t, "apply", "privileged")
	suite.gate.trust(r.name, r.fullname())
	apply := func(chart string) string {
		manifests := r.helm("template", chart, "--skip-tests", "--set", "hostNetwork=true,awsproxy.nativeSidecar=false")
		r.run("kubectl", "apply", "--server-side", "--filename", r.write("manifests.yaml", manifests))
		return r.run("kubectl", "get", "deployment/"+r.fullname(), "--output=jsonpath={.spec.template}")
	}
	before := apply(caShapedChart)
	r.autoscalers(1, "the predecessor", readyPredecessor)

	apply(outriggerChart)
	r.autoscalers(1, "Outrigger", readyOutrigger)
	r.growTo(1)

	if after := apply(caShapedChart); after != before {
		r.Errorf("the pod template was\n%s\nand came back as\n%s", before, after)
	}
	r.autoscalers(1, "the predecessor", readyPredecessor)
}

const kustomization = `
resources: [plain.yaml]
components: [%s]
images:
  - {name: localhost/outrigger/autoscaler, newTag: latest}
  - {name: localhost/outrigger/awsproxy, newTag: latest}
patches:
  - target: {kind: Deployment}
    patch: '[{"op": "add", "path": "/spec/template/spec/initContainers/0/imagePullPolicy", "value": "Never"}]'
`

func TestKustomizePatchOnAPlainManifest(t *testing.T) {
	r := newRelease(t, "plain", "baseline")
	names := "--set=nameOverride=cluster-autoscaler,fullnameOverride=cluster-autoscaler"
	keys := "--set-string=extraEnv.AWS_ACCESS_KEY_ID=" + account + ",extraEnv.AWS_SECRET_ACCESS_KEY=test"
	plain := r.write("plain.yaml", r.helm("template", outriggerChart, names, "--show-only=templates/rbac.yaml", "--show-only=templates/serviceaccount.yaml")+
		r.helm("template", caShapedChart, names, keys, "--show-only=templates/deployment.yaml"))
	r.run("kubectl", "apply", "--filename", plain)
	pod := r.autoscalers(1, "the predecessor", readyPredecessor)[0]
	r.eventually("the core, finding no proxy, names the patch", func() bool {
		return strings.Contains(r.run("kubectl", "logs", pod.Name), "deploy/kustomize")
	})

	component, err := filepath.Abs("../../deploy/kustomize")
	r.check(err)
	component, err = filepath.Rel(filepath.Dir(plain), component)
	r.check(err)
	r.run("kubectl", "apply", "--kustomize", filepath.Dir(r.write("kustomization.yaml", fmt.Sprintf(kustomization, component))))
	r.autoscalers(1, "Outrigger", readyOutrigger)
	r.growTo(1)

	r.run("kubectl", "apply", "--filename", plain)
	r.autoscalers(1, "the predecessor", readyPredecessor)
}

func TestShadowSeesTheNeedAndChangesNothing(t *testing.T) {
	r := newRelease(t, "shadow", "restricted")
	// The borrowed account has no rights but those that the shadow release gives it.
	r.run("kubectl", "create", "serviceaccount", "borrowed")
	suite.gate.trust(r.name, "borrowed")
	r.helm("install", outriggerChart, "--set", "shadowMode=true,rbac.serviceAccount.name=borrowed")
	pod := "pod/" + r.autoscalers(1, "ready", ready)[0].Name
	if report := r.credentials(pod); !report.OK || !report.ReadOnly {
		r.Errorf("report = %+v, want a working, read-only proxy", report)
	}

	r.deploy(large, 1)
	r.eventually("the shadow reports a scale-up", func() bool {
		_, metrics, _ := r.curl(pod, "8085", "/metrics")
		return strings.Contains(string(metrics), `outrigger_shadow_comparisons{verdict="only-outrigger-adds"} 1`)
	})
	r.wantCapacity(0)
	if holder := r.leader(); holder != "" {
		r.Errorf("%s holds the lease", holder)
	}
	if logs := r.run("kubectl", "logs", pod); strings.Contains(logs, "forbidden") {
		r.Errorf("the shadow tried something that its roles forbid:\n%s", logs)
	}
	r.run("helm", "uninstall", r.name)
	r.run("kubectl", "get", "serviceaccount", "borrowed")
}
