package kube

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
)

const eventTimeout = 10 * time.Second

// SendEvents writes the events that next returns, until it returns nil. It leaves the pace to next. An
// event that cannot be written is lost, as Kubernetes allows; only the first of a run of failures is logged.
func SendEvents(ctx context.Context, client *Client, next func(context.Context) *corev1.Event) {
	failing := false
	for event := next(ctx); event != nil; event = next(ctx) {
		err := client.sendEvent(ctx, event)
		if apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			continue // its namespace is gone or going
		}
		if err != nil && !failing && ctx.Err() == nil {
			slog.Warn("Events cannot be written; scaling goes on", "error", err)
		}
		failing = err != nil
	}
}

// sendEvent counts a repeat on the event that it repeats, if that has not expired.
func (c *Client) sendEvent(ctx context.Context, event *corev1.Event) error {
	ctx, cancel := context.WithTimeout(ctx, eventTimeout)
	defer cancel()
	if event.Count > 1 {
		patch := fmt.Appendf(nil, `{"count":%d,"lastTimestamp":%q}`, event.Count, event.LastTimestamp.UTC().Format(time.RFC3339))
		err := c.core.Patch(types.MergePatchType).Namespace(event.Namespace).Resource("events").Name(event.Name).Body(patch).Do(ctx).Error()
		if !apierrors.IsNotFound(err) {
			return err
		}
	}
	if event.InvolvedObject.UID == "" {
		event.InvolvedObject.UID = c.uidOf(ctx, event.InvolvedObject)
	}
	return c.core.Post().Namespace(event.Namespace).Resource("events").Body(event).Do(ctx).Error()
}

// uidOf finds the UID by which kubectl describe matches an event to its object. Without one, the event
// is still listed by kubectl get events.
func (c *Client) uidOf(ctx context.Context, object corev1.ObjectReference) types.UID {
	found, err := c.core.Get().Namespace(object.Namespace).Resource(strings.ToLower(object.Kind) + "s").Name(object.Name).Do(ctx).Get()
	if err != nil {
		return ""
	}
	accessor, err := meta.Accessor(found)
	if err != nil {
		return ""
	}
	return accessor.GetUID()
}
