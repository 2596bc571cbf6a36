package kube

import (
	"fmt"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/test/fixture"
)

func podKey(name string) model.Key { return model.Key{Namespace: "default", Name: name} }

func TestWatchFollowsListsEventsAndRelists(t *testing.T) {
	for _, streams := range []bool{true, false} {
		t.Run(fmt.Sprint("streams=", streams), func(t *testing.T) {
			server := newListServer(streams)
			var pods []message
			for _, p := range fixture.Replicas(1001, "web", fixture.On("n")) {
				pods = append(pods, p.(*corev1.Pod))
			}
			server.set("pods", pods...)
			server.set("nodes", fixture.Node("n", "4", "16Gi"))
			m := startMirror(t, server)
			var first *model.Pod
			m.await(t, "it has synced", func() bool {
				if m.state.Current && (len(m.cluster.Host("n").Pods) != len(pods) || len(m.state.Notes) > 0) {
					t.Errorf("current with %d pods and notes %q", m.cluster.PodCount(), m.state.Notes)
				}
				first, m.changes = m.cluster.Pod(podKey("web-0")), nil
				return m.state.Current
			})

			noise := fixture.Pod("web-0", fixture.On("n"), func(p *corev1.Pod) { p.Status.PodIP, p.Status.Reason = "192.0.2.7", "noise" })
			server.announce("pods", watch.Modified, noise)
			server.announce("pods", watch.Added, fixture.Pod("new"))
			server.announce("pods", watch.Deleted, pods[1])
			m.await(t, "the deletion is seen", func() bool { return m.cluster.Pod(podKey("web-1")) == nil })
			m.await(t, "only the two real changes were sent", func() bool { return len(m.changes) == 2 && len(m.cluster.Unbound()) == 1 })

			server.set("pods", pods[0])
			server.expire("pods")
			m.await(t, "it has relisted", func() bool { return m.cluster.PodCount() == 1 && m.state.Current })
			if relist := m.changes[2].(model.Relist[*model.Pod]); relist.Records[0] != first {
				t.Error("the relist made a second copy of an unchanged pod")
			}
		})
	}
}

func TestUnavailableAPIsSwitchOffOnlyWhatNeedsThem(t *testing.T) {
	server := newListServer(true)
	server.refuse("resourceclaims", http.StatusNotFound)
	server.refuse("replicasets", http.StatusForbidden)
	server.set("replicasets", fixture.ReplicaSet("web", 3))
	m := startMirror(t, server)
	presence := func(kind string) model.Presence {
		_, p := m.cluster.Controller("default", model.Owner{Kind: kind, Name: "web"})
		return p
	}
	m.await(t, "it runs without them", func() bool {
		return m.state.Current && m.notes("replicasets may not be listed") && m.notes("does not serve /apis/resource.k8s.io/v1/resourceclaims") &&
			!m.cluster.KnowsDevices() && m.cluster.KnowsVolumes() && presence("ReplicaSet") == model.Unwatched && presence("Job") == model.Missing
	})
	server.refuse("replicasets", 0)
	m.await(t, "the new permission is used", func() bool { return presence("ReplicaSet") == model.Present && !m.notes("replicasets") })
}

func TestNothingIsCurrentWithoutPods(t *testing.T) {
	server := newListServer(true)
	server.refuse("pods", http.StatusForbidden)
	m := startMirror(t, server)
	m.await(t, "the cause is named", func() bool { return !m.state.Current && m.notes("pods may not be listed") })
	server.refuse("pods", 0)
	m.await(t, "it recovers", func() bool { return m.state.Current && len(m.state.Notes) == 0 })
}

func TestFailedReadIsNoEmptyList(t *testing.T) {
	for code, note := range map[int]string{http.StatusForbidden: "may not be listed", http.StatusServiceUnavailable: "answers 503"} {
		server := newListServer(true)
		server.set("poddisruptionbudgets", fixture.Budget("web", 0))
		m := startMirror(t, server)
		m.await(t, "it has synced", func() bool { return m.state.Current })
		server.refuse("poddisruptionbudgets", code)
		server.expire("poddisruptionbudgets")
		m.await(t, "it is stale, with the budget kept", func() bool {
			return !m.state.Current && m.notes(note) && len(m.cluster.Budgets(fixture.Record(fixture.Pod("p")))) == 1
		})
		server.refuse("poddisruptionbudgets", 0)
		m.await(t, "it recovers", func() bool { return m.state.Current })
	}
}

func TestNewerServerRaisesAWarning(t *testing.T) {
	server := newListServer(true)
	server.version = "v1.38.0-eks-1"
	m := startMirror(t, server)
	m.await(t, "it warns", func() bool {
		return m.state.Current && m.state.Untested == "1.38" && m.notes("Kubernetes 1.38 is newer than 1.37")
	})
}

func TestOlderServerIsNotAskedForNewerAPIs(t *testing.T) {
	server := newListServer(false)
	server.version = "v1.29.15"
	server.refuse("resourceclaims", http.StatusForbidden)
	server.refuse("devicetaintrules", http.StatusForbidden)
	m := startMirror(t, server)
	m.await(t, "it runs with no warning", func() bool { return m.state.Current && len(m.state.Notes) == 0 && !m.cluster.KnowsDevices() })
}
