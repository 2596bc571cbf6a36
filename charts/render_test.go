// Package charts_test checks the manifests that users install: the chart as
// helm renders it, and the Kustomize patch as kubectl does.
package charts_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

const discovery = "autoDiscovery: {clusterName: prod}\n"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tool skips the test where a program is missing, but never in CI.
func tool(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") == "" {
		t.Skipf("%s is not installed; `make chart-test` fetches it", name)
	} else if err != nil {
		t.Fatal(err)
	}
	return path
}

// template runs `helm template` and returns its output, or its complaint.
func template(t *testing.T, release, values string) (string, error) {
	t.Helper()
	helm := exec.CommandContext(t.Context(), tool(t, "helm"), "template", release, "outrigger", "--namespace=ops", "--skip-tests", "--values=-")
	helm.Stdin = strings.NewReader(values)
	out, err := helm.CombinedOutput()
	return string(out), err
}

type manifests []unstructured.Unstructured

func render(t *testing.T, release, values string) manifests {
	t.Helper()
	out, err := template(t, release, values)
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return parse(t, []byte(out))
}

func parse(t *testing.T, stream []byte) manifests {
	t.Helper()
	var all manifests
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(stream))
	for {
		var object unstructured.Unstructured
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF):
			return all
		case err != nil:
			t.Fatalf("%v in\n%s", err, stream)
		case object.Object != nil:
			all = append(all, object)
		}
	}
}

func (m manifests) ids() []string {
	var ids []string
	for _, object := range m {
		ids = append(ids, object.GetKind()+"/"+object.GetName())
	}
	slices.Sort(ids)
	return ids
}

func (m manifests) one(t *testing.T, kind string) unstructured.Unstructured {
	t.Helper()
	matches := slices.DeleteFunc(slices.Clone(m), func(o unstructured.Unstructured) bool { return o.GetKind() != kind })
	if len(matches) != 1 {
		t.Fatalf("want one %s among %q", kind, m.ids())
	}
	return matches[0]
}

// only decodes the one object of a kind, and fails on a field that T lacks.
func only[T any](t *testing.T, m manifests, kind string) T {
	t.Helper()
	var typed T
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(m.one(t, kind).Object, &typed, true); err != nil {
		t.Fatalf("%s: %v", kind, err)
	}
	return typed
}

type pod struct {
	corev1.PodTemplateSpec
	core, proxy corev1.Container
}

func podOf(t *testing.T, m manifests) pod {
	t.Helper()
	p := pod{PodTemplateSpec: only[appsv1.Deployment](t, m, "Deployment").Spec.Template}
	p.core = p.Spec.Containers[0]
	for _, container := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		if container.Name == "awsproxy" {
			p.proxy = container
		}
	}
	return p
}

func variables(c corev1.Container) []string {
	var names []string
	for _, variable := range c.Env {
		names = append(names, variable.Name)
	}
	slices.Sort(names)
	return names
}

func mounts(c corev1.Container) []string {
	var paths []string
	for _, mount := range c.VolumeMounts {
		paths = append(paths, mount.MountPath)
	}
	slices.Sort(paths)
	return paths
}
