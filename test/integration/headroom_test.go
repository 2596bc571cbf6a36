//go:build integration

package integration

import (
	"context"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/outrigger-autoscaler/outrigger/test/stack"
)

const (
	buffers = "/apis/autoscaling.x-k8s.io/v1beta1/namespaces/default/capacitybuffers"
	crds    = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

	// The published definition's names and status subresource, without its schema.
	bufferDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: capacitybuffers.autoscaling.x-k8s.io
spec:
  group: autoscaling.x-k8s.io
  scope: Namespaced
  names: {kind: CapacityBuffer, plural: capacitybuffers}
  versions:
  - {name: v1beta1, served: true, storage: true, subresources: {status: {}},
     schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`
	bufferRole = `
metadata: {name: capacity-buffers}
rules:
- {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers], verbs: [list]}
- {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers/status], verbs: [patch]}
- {apiGroups: ["", apps], resources: [podtemplates, deployments], verbs: [get]}`
	bufferBinding = `
metadata: {name: capacity-buffers}
roleRef: {kind: ClusterRole, name: capacity-buffers}
subjects: [{kind: ServiceAccount, namespace: kube-system, name: cluster-autoscaler}]`
	bufferHead = "apiVersion: autoscaling.x-k8s.io/v1beta1\nkind: CapacityBuffer\n"
)

func rawAPI() rest.Interface { return plane.Client.CoreV1().RESTClient() }

// create posts a manifest, waiting for its kind to be served, and returns what deletes it.
func (w *world) create(collection, name, manifest string) (remove func()) {
	w.Helper()
	body, err := yaml.YAMLToJSON([]byte(manifest))
	w.must(err)
	w.eventually(name+" is created", func() bool {
		return rawAPI().Post().AbsPath(collection).SetHeader("Content-Type", "application/json").Body(body).Do(w.Context()).Error() == nil
	})
	remove = func() { rawAPI().Delete().AbsPath(collection, name).Do(context.Background()) }
	w.Cleanup(remove)
	return remove
}

func (w *world) awaitBuffer(name string, fragments ...string) {
	w.Helper()
	w.eventually("buffer "+name+" says "+strings.Join(fragments, ", "), func() bool {
		body, _ := rawAPI().Get().AbsPath(buffers, name).SetHeader("Accept", "application/json").DoRaw(w.Context()) // an error is tried again
		return containsAll(string(body), fragments)
	})
}

func TestHeadroomIsKeptRefilledAndGivenUp(t *testing.T) {
	group := xlarge("general", 1)
	group.Max = 4
	w := newWorld(t, stack.Options{}, group)
	r := w.start("a", append([]string{"--scan-interval=500ms", "--capacity-buffer-controller-enabled", "--capacity-buffer-pod-injection-enabled"}, quickScaleDown...)...)
	logged := func(text string) {
		w.eventually("the log says "+text, func() bool { return strings.Contains(r.Core.Output(), text) })
	}
	logged("CapacityBuffers cannot be read")
	w.create("/apis/rbac.authorization.k8s.io/v1/clusterroles", "capacity-buffers", bufferRole)
	w.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", "capacity-buffers", bufferBinding)
	logged("CRD is not installed")
	w.create(crds, "capacitybuffers.autoscaling.x-k8s.io", bufferDefinition)

	removeBurst := w.create(buffers, "burst", bufferHead+"metadata: {name: burst}\nspec: {podTemplateRef: {name: large}, replicas: 2}")
	w.awaitBuffer("burst", `podtemplates \"large\" not found`, `"status":"False"`)
	w.create("/api/v1/namespaces/default/podtemplates", "large",
		"metadata: {name: large}\ntemplate: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: 3}}}]}}")
	w.awaitBuffer("burst", "room for 2 pods", `"podTemplateGeneration":1`)
	w.settle(2)

	web := stack.Workload{Name: "web", Replicas: 1, CPU: "3"}
	w.deploy(web)
	w.settle(3, web)
	web.Replicas = 3
	w.deploy(web)
	w.settle(4, web) // the maximum leaves room for one pod only
	w.boughtExactly("general", 4)

	web.Replicas = 1
	w.deploy(web)
	w.settle(3, web)
	w.create(buffers, "share", bufferHead+"metadata: {name: share}\nspec: {scalableRef: {apiGroup: apps, kind: Deployment, name: web}, percentage: 50}")
	w.awaitBuffer("share", "room for 1 pods")
	removeBurst()
	w.settle(2, web)
}
