package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	versioninfo "k8s.io/apimachinery/pkg/version"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/ingest"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// newestTested is the release of the scheduler that the simulation is compared with.
var newestTested = version.MajorMinor(1, 37)

// versionEvery is how often the server's version is read, since a control plane is upgraded without notice.
const versionEvery = 10 * time.Minute

// unfinished selects the pods that exist for the scheduler. A pod that finishes arrives as a deletion.
const unfinished = "status.phase!=Succeeded,status.phase!=Failed"

// Watch follows the cluster until ctx ends, and sends ClusterChanged and WatchesChanged events from
// several goroutines. It needs no more than Cluster Autoscaler's RBAC.
func (c *Client) Watch(ctx context.Context, in *ingest.Interner, send func(control.Event)) {
	w := &watches{client: c, send: send}
	follow(w, "/api/v1/pods", "", in.Pod, podOmissions()...).selector = unfinished
	follow(w, "/api/v1/nodes", "", in.Node, "status.images", "status.addresses", "status.nodeInfo", "status.volumesInUse",
		"status.volumesAttached", "status.runtimeHandlers", "status.conditions.message", "status.conditions.reason")
	follow(w, "/api/v1/namespaces", "pods that select namespaces by label are never moved", in.Namespace, "metadata.annotations")
	followWorkloads(w, in)
	followStorage(w, in)
	followDevices(w, in)

	var running sync.WaitGroup
	for _, run := range w.runs {
		running.Go(func() { run(ctx) })
	}
	w.followVersion(ctx)
	running.Wait()
}

func followWorkloads(w *watches, in *ingest.Interner) {
	const unchecked = "their pods are moved without a check that the controller still exists"
	bare := []string{"metadata.labels", "metadata.annotations", "metadata.ownerReferences", "spec.selector", "spec.template", "status"}
	follow(w, "/apis/policy/v1/poddisruptionbudgets", "a drain learns of a disruption budget only when an eviction is refused", in.Budget)
	follow(w, "/apis/apps/v1/daemonsets", "new nodes are planned without room for daemons", in.DaemonSet, "metadata.annotations")
	follow(w, "/apis/apps/v1/replicasets", unchecked, in.ReplicaSet, bare...)
	follow(w, "/apis/apps/v1/statefulsets", unchecked, in.StatefulSet, append(bare, "spec.volumeClaimTemplates")...)
	follow(w, "/apis/batch/v1/jobs", unchecked, in.Job, bare...)
	follow(w, "/api/v1/replicationcontrollers", unchecked, in.ReplicationController, bare...)
}

func followStorage(w *watches, in *ingest.Interner) {
	const api, unmodelled = "/apis/storage.k8s.io/v1/", "pods with volume claims are never moved, and get one attempt at a new node"
	follow(w, "/api/v1/persistentvolumeclaims", unmodelled, in.Claim, "metadata.labels")
	follow(w, "/api/v1/persistentvolumes", unmodelled, in.Volume)
	follow(w, api+"storageclasses", unmodelled, in.StorageClass)
	follow(w, api+"csinodes", "attach limits of existing nodes are not checked", in.NodeDrivers, "metadata.annotations", "metadata.ownerReferences")
	follow(w, api+"csidrivers", "neither storage capacity nor the presence of drivers is checked", in.Driver)
	follow(w, api+"csistoragecapacities", "storage capacity is not checked", in.StorageCapacity)
	follow(w, api+"volumeattachments", "volumes that outlast their pod do not count against attach limits", in.VolumeAttachment, "metadata.annotations", "status")
}

func followDevices(w *watches, in *ingest.Interner) {
	const api, unmodelled = "/apis/resource.k8s.io/v1/", "pods with resource claims are never moved, and get one attempt at a new node"
	follow(w, api+"resourceclaims", unmodelled, in.DeviceClaim, "status.devices").served = w.client.since(1, 34)
	follow(w, api+"resourceslices", unmodelled, in.DeviceSlice).served = w.client.since(1, 34)
	follow(w, api+"deviceclasses", unmodelled, in.DeviceClass).served = w.client.since(1, 34)
	follow(w, api+"devicetaintrules", "devices that such a rule has tainted are taken to be usable", in.DeviceTaintRule).served = w.client.since(1, 37)
}

// podOmissions names what is known to be of no use, so that a field that ingest starts to read is there.
func podOmissions() (paths []string) {
	under := func(prefixes []string, fields ...string) {
		for _, prefix := range prefixes {
			for _, field := range fields {
				paths = append(paths, prefix+"."+field)
			}
		}
	}
	under([]string{"metadata"}, "generateName", "finalizers", "ownerReferences.uid")
	under([]string{"spec"}, "ephemeralContainers", "securityContext", "imagePullSecrets", "dnsConfig", "hostAliases", "dnsPolicy",
		"serviceAccount", "serviceAccountName", "priorityClassName", "preemptionPolicy", "restartPolicy", "enableServiceLinks", "tolerations.tolerationSeconds",
		"affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution", "affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution")
	under([]string{"spec.volumes.volumeSource"}, "projected", "configMap", "secret", "downwardAPI", "csi", "ephemeral.volumeClaimTemplate")
	under([]string{"spec.containers", "spec.initContainers"}, "image", "command", "args", "workingDir", "env", "envFrom", "resizePolicy",
		"livenessProbe", "readinessProbe", "startupProbe", "lifecycle", "securityContext", "terminationMessagePath", "terminationMessagePolicy",
		"imagePullPolicy", "resources.limits", "volumeMounts.name", "volumeMounts.mountPath", "volumeMounts.subPath")
	under([]string{"status"}, "message", "hostIP", "hostIPs", "podIP", "podIPs", "startTime", "qosClass", "ephemeralContainerStatuses",
		"conditions.message", "conditions.lastProbeTime")
	under([]string{"status.containerStatuses", "status.initContainerStatuses"}, "state", "lastState", "image", "imageID", "containerID",
		"started", "volumeMounts", "user", "resources.limits")
	return paths
}

// watches gathers the states of all feeds into one.
type watches struct {
	client *Client
	send   func(control.Event)
	runs   []func(context.Context)

	mu     sync.Mutex
	states []feedState
	// untested is the server's version, if it is newer than newestTested.
	untested string
	last     control.WatchesChanged
}

// follow adds a feed. Without says what is lost if the resource cannot be read; empty means everything.
func follow[T any, P apiObject[T], R model.Record[R]](w *watches, at, without string, compact func(P) R, omitted ...string) *feed[R] {
	i := len(w.states)
	f := &feed[R]{
		source: source[R]{
			client: w.client.core, path: at, newDecoder: decoderOf(compact), omitted: omit[T](append(omitted, "metadata.managedFields")...),
		},
		name: path.Base(at), without: without, send: w.send,
		report: func(state feedState) { w.update(func() { w.states[i] = state }) },
	}
	w.states, w.runs = append(w.states, feedState{}), append(w.runs, f.run)
	return f
}

func (w *watches) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	now := control.WatchesChanged{Current: true, Untested: w.untested}
	for _, state := range w.states {
		now.Current = now.Current && state.current
		if state.note != "" && !slices.Contains(now.Notes, state.note) {
			now.Notes = append(now.Notes, state.note)
		}
	}
	if w.untested != "" {
		now.Notes = append(now.Notes, fmt.Sprintf("Kubernetes %s is newer than %s, the last that this release was tested with, "+
			"and may have scheduling rules that it does not know; upgrade Outrigger", w.untested, newestTested))
	}
	if now.Current != w.last.Current || !slices.Equal(now.Notes, w.last.Notes) {
		w.last = now
		w.send(now)
	}
}

func (w *watches) followVersion(ctx context.Context) {
	for ctx.Err() == nil {
		pause := 10 * time.Second
		if v, err := w.client.serverVersion(ctx); err == nil {
			pause = versionEvery
			w.update(func() {
				if w.untested = ""; v.GreaterThan(newestTested) {
					w.untested = v.String()
				}
			})
		}
		sleep(ctx, pause)
	}
}

// since returns a test of whether the server has at least some version. If that is unknown, it may have.
func (c *Client) since(major, minor uint) func(context.Context) bool {
	return func(ctx context.Context) bool {
		v, err := c.serverVersion(ctx)
		return err != nil || v.AtLeast(version.MajorMinor(major, minor))
	}
}

// serverVersion returns the major and minor version.
func (c *Client) serverVersion(ctx context.Context) (*version.Version, error) {
	body, err := c.core.Get().AbsPath("/version").SetHeader("Accept", runtime.ContentTypeJSON).Timeout(10 * time.Second).DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	var info versioninfo.Info
	if err := json.Unmarshal(body, &info); err != nil {
		return nil, err
	}
	return version.ParseMajorMinor(info.GitVersion)
}

// answered reports whether the error is the API server's own answer.
func answered(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && !apierrors.IsTooManyRequests(err)
}

// describeOutage leaves out the request and the local port, so that one outage is one note.
func describeOutage(err error) string {
	var (
		status     *apierrors.StatusError
		connection *net.OpError
		request    *url.Error
	)
	switch {
	case errors.As(err, &status):
		return fmt.Sprintf("the API server answers %d %s; retrying", status.ErrStatus.Code, status.ErrStatus.Reason)
	case errors.As(err, &connection):
		err = connection.Err
	case errors.As(err, &request):
		err = request.Err
	}
	return fmt.Sprintf("the API server cannot be read (%v); retrying", err)
}
