package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
)

// The keys of the status ConfigMap. It is the one object that Cluster Autoscaler's RBAC lets us
// write freely, and no chart renders it, so a GitOps sync leaves it alone.
const (
	statusKey = "status"
	memoryKey = "outrigger-state"
	pausesKey = "outrigger-pauses"

	lastUpdatedAnnotation = "cluster-autoscaler.kubernetes.io/last-updated"
	pausesVersion         = 1
)

// Store is the status ConfigMap. It is safe for concurrent use, and never deletes the object.
type Store struct {
	client          *Client
	namespace, name string

	mu sync.Mutex
	// written is the object as our last write left it, which saves a read before the next.
	written *corev1.ConfigMap
}

// Store returns the status ConfigMap of that name.
func (c *Client) Store(namespace, name string) *Store {
	return &Store{client: c, namespace: namespace, name: name}
}

// Load reads the stored memory and pauses; both are empty if the ConfigMap does not exist.
func (s *Store) Load(ctx context.Context) (memory []byte, pauses []control.Pause, err error) {
	m, err := s.client.configMap(ctx, s.namespace, s.name)
	if m == nil {
		return nil, nil, err
	}
	return []byte(m.Data[memoryKey]), decodePauses(m.Data[pausesKey]), nil
}

// SaveMemory stores control's memory.
func (s *Store) SaveMemory(ctx context.Context, memory []byte) error {
	return s.update(ctx, func(m *corev1.ConfigMap) { m.Data[memoryKey] = string(memory) })
}

// SaveStatus stores the status text in Cluster Autoscaler's place for it.
func (s *Store) SaveStatus(ctx context.Context, text, lastUpdated string) error {
	return s.update(ctx, func(m *corev1.ConfigMap) {
		m.Data[statusKey] = text
		metav1.SetMetaDataAnnotation(&m.ObjectMeta, lastUpdatedAnnotation, lastUpdated)
	})
}

// EditPauses replaces the pauses in force at now by what edit makes of them. It may call edit more than once.
func (s *Store) EditPauses(ctx context.Context, now time.Time, edit func([]control.Pause) []control.Pause) error {
	return s.update(ctx, func(m *corev1.ConfigMap) {
		pauses := edit(slices.DeleteFunc(decodePauses(m.Data[pausesKey]), func(p control.Pause) bool { return !p.Until.IsZero() && !now.Before(p.Until) }))
		text, _ := json.Marshal(storedPauses{Version: pausesVersion, Pauses: pauses}) // plain data, which cannot fail
		if m.Data[pausesKey] = string(text); len(pauses) == 0 {
			delete(m.Data, pausesKey)
		}
	})
}

// FollowPauses reports the pauses whenever they change, until the context ends.
func (s *Store) FollowPauses(ctx context.Context, changed func([]control.Pause)) {
	var last string
	s.client.FollowConfigMap(ctx, s.namespace, s.name, func(data map[string]string, err error) {
		if text := data[pausesKey]; err == nil && text != last {
			last = text
			changed(decodePauses(text))
		}
	})
}

type storedPauses struct {
	Version int             `json:"version"`
	Pauses  []control.Pause `json:"pauses"`
}

// decodePauses takes a brake that it cannot read for a brake on scale-down: somebody meant to stop something.
func decodePauses(text string) []control.Pause {
	var stored storedPauses
	if text != "" && (json.Unmarshal([]byte(text), &stored) != nil || stored.Version != pausesVersion) {
		return []control.Pause{{Reason: fmt.Sprintf("the status ConfigMap's %s key cannot be read; `autoscaler resume` clears it", pausesKey)}}
	}
	return stored.Pauses
}

func (s *Store) update(ctx context.Context, change func(*corev1.ConfigMap)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	outdated := func(err error) bool {
		return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
	}
	return retry.OnError(retry.DefaultRetry, outdated, func() (err error) {
		m := s.written
		if s.written = nil; m == nil {
			if m, err = s.client.configMap(ctx, s.namespace, s.name); err != nil {
				return err
			}
		}
		request := s.client.core.Put().Namespace(s.namespace).Resource("configmaps").Name(s.name)
		if m == nil {
			m = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: s.name}}
			request = s.client.core.Post().Namespace(s.namespace).Resource("configmaps")
		}
		if m.Data == nil {
			m.Data = map[string]string{}
		}
		change(m)
		var result corev1.ConfigMap
		if err = request.Body(m).Do(ctx).Into(&result); err == nil {
			s.written = &result
		}
		return err
	})
}
