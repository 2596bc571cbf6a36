package kube

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/ingest"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

type message interface{ Marshal() ([]byte, error) }

func marshal(m message) []byte {
	b, err := m.Marshal()
	if err != nil {
		panic(err)
	}
	return b
}

func envelope(content []byte) []byte {
	return append([]byte("k8s\x00"), marshal(&runtime.Unknown{Raw: content})...)
}

func frame(kind watch.EventType, content []byte) []byte {
	event := marshal(&metav1.WatchEvent{Type: string(kind), Object: runtime.RawExtension{Raw: envelope(content)}})
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(event))), event...)
}

// listServer serves lists and watches, by the last element of their path.
type listServer struct {
	streams bool
	version string

	mu       sync.Mutex
	objects  map[string][][]byte
	refusals map[string]int
	events   map[string]chan []byte
}

func newListServer(streams bool) *listServer {
	return &listServer{streams: streams, version: "v1.34.1-eks-1", objects: map[string][][]byte{}, refusals: map[string]int{}, events: map[string]chan []byte{}}
}

func (s *listServer) set(resource string, objects ...message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects[resource] = nil
	for _, o := range objects {
		s.objects[resource] = append(s.objects[resource], marshal(o))
	}
}

func (s *listServer) refuse(resource string, code int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusals[resource] = code
}

func (s *listServer) state(resource string) (objects [][]byte, refusal int, events chan []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.events[resource] == nil {
		s.events[resource] = make(chan []byte, 16)
	}
	return s.objects[resource], s.refusals[resource], s.events[resource]
}

func (s *listServer) announce(resource string, kind watch.EventType, object message) {
	_, _, events := s.state(resource)
	events <- frame(kind, marshal(object))
}

func (s *listServer) expire(resource string) {
	s.announce(resource, watch.Error, &metav1.Status{Status: metav1.StatusFailure, Code: http.StatusGone, Reason: metav1.StatusReasonExpired})
}

func (s *listServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	objects, refusal, events := s.state(path.Base(r.URL.Path))
	query := r.URL.Query()
	switch {
	case r.URL.Path == "/version":
		fmt.Fprintf(w, `{"gitVersion":%q}`, s.version)
	case refusal != 0:
		w.WriteHeader(refusal)
	case !query.Has("watch"):
		from, _ := strconv.Atoi(query.Get("continue"))
		limit, _ := strconv.Atoi(query.Get("limit"))
		if limit == 0 {
			limit = len(objects)
		}
		_, _ = w.Write(listPage(objects, from, limit))
	case !query.Has("sendInitialEvents"):
		relay(w, r, events)
	case s.streams:
		for _, o := range objects {
			_, _ = w.Write(frame(watch.Added, o))
		}
		end := metav1.ObjectMeta{ResourceVersion: "1", Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"}}
		_, _ = w.Write(frame(watch.Bookmark, marshal(&metav1.PartialObjectMetadata{ObjectMeta: end})))
		relay(w, r, events)
	default:
		w.WriteHeader(http.StatusUnprocessableEntity)
	}
}

func listPage(objects [][]byte, from, limit int) []byte {
	meta, until := metav1.ListMeta{ResourceVersion: "1"}, min(from+limit, len(objects))
	if until < len(objects) {
		meta.Continue = strconv.Itoa(until)
	}
	page := protowire.AppendBytes(protowire.AppendTag(nil, metadataField, protowire.BytesType), marshal(&meta))
	for _, o := range objects[from:until] {
		page = protowire.AppendBytes(protowire.AppendTag(page, itemsField, protowire.BytesType), o)
	}
	return envelope(page)
}

func relay(w http.ResponseWriter, r *http.Request, events chan []byte) {
	for {
		w.(http.Flusher).Flush()
		select {
		case event := <-events:
			if _, _ = w.Write(event); bytes.Contains(event[:16], []byte(watch.Error)) {
				return
			}
		case <-r.Context().Done():
			return
		}
	}
}

// mirror is a cluster kept by Watch.
type mirror struct {
	mu      sync.Mutex
	cluster *model.Cluster
	state   control.WatchesChanged
	changes []model.Change
}

func startMirror(t testing.TB, handler http.Handler) *mirror {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := NewClient(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	m := &mirror{cluster: model.NewCluster()}
	var running sync.WaitGroup
	running.Go(func() { client.Watch(t.Context(), ingest.New(), m.receive) })
	t.Cleanup(running.Wait)
	return m
}

func (m *mirror) receive(event control.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch e := event.(type) {
	case control.WatchesChanged:
		m.state = e
	case control.ClusterChanged:
		m.changes = append(m.changes, e.Changes...)
		for _, change := range e.Changes {
			m.cluster.Apply(change)
		}
	}
}

func (m *mirror) await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(2 * time.Millisecond) {
		m.mu.Lock()
		ok, state := holds(), m.state
		m.mu.Unlock()
		if ok {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("timed out until %s; the state is %+v", what, state)
		}
	}
}

func (m *mirror) notes(text string) bool {
	return slices.ContainsFunc(m.state.Notes, func(note string) bool { return bytes.Contains([]byte(note), []byte(text)) })
}
