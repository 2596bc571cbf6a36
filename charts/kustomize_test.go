package charts_test

import (
	"os/exec"
	"slices"
	"testing"
)

func TestKustomizePatchKeepsArgumentsAndMatchesTheChart(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), tool(t, "kubectl"), "kustomize", "testdata/plain").CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	patched := podOf(t, parse(t, out))
	equal(t, "arguments", slices.Concat(patched.core.Command, patched.core.Args), []string{"./cluster-autoscaler", "--cloud-provider=aws", "--nodes=0:5:workers"})
	equal(t, "proxy's variables", variables(patched.proxy), []string{"AWS_REGION", "POD_NAME", "POD_NAMESPACE"})

	chart := podOf(t, render(t, "ca", discovery+"nameOverride: cluster-autoscaler\nimage: {registry: r.example.com}"))
	equal(t, "images", []string{patched.core.Image, patched.proxy.Image}, []string{chart.core.Image, chart.proxy.Image})
	equal(t, "annotations", patched.Annotations, chart.Annotations)
	equal(t, "volumes", patched.Spec.Volumes, chart.Spec.Volumes)
	equal(t, "core's mounts", patched.core.VolumeMounts, chart.core.VolumeMounts)
	equal(t, "proxy's mounts", patched.proxy.VolumeMounts, chart.proxy.VolumeMounts)
	equal(t, "liveness", patched.proxy.LivenessProbe, chart.proxy.LivenessProbe)
	equal(t, "readiness", patched.proxy.ReadinessProbe, chart.proxy.ReadinessProbe)
	equal(t, "proxy's resources", patched.proxy.Resources, chart.proxy.Resources)
}
