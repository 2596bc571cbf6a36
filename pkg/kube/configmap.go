package kube

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

// followEvery is how often a ConfigMap is read where it cannot be watched.
const followEvery = 10 * time.Second

// configMap reads one ConfigMap; it is nil if there is none.
func (c *Client) configMap(ctx context.Context, namespace, name string) (*corev1.ConfigMap, error) {
	var m corev1.ConfigMap
	err := c.core.Get().Namespace(namespace).Resource("configmaps").Name(name).Do(ctx).Into(&m)
	if err != nil {
		if apierrors.IsNotFound(err) {
			err = nil
		}
		return nil, err
	}
	return &m, nil
}

// FollowConfigMap reports a ConfigMap's data, nil if there is none, at once and then as it changes.
// Cluster Autoscaler's RBAC allows a get on one of its ConfigMaps and only a list or a watch on the
// other, depending on how it was installed, so a failure of either call leaves the other to work.
func (c *Client) FollowConfigMap(ctx context.Context, namespace, name string, seen func(data map[string]string, err error)) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var data map[string]string
		m, err := c.configMap(ctx, namespace, name)
		if m != nil {
			data = m.Data
		}
		seen(data, err)
		changes, err := c.core.Get().Namespace(namespace).Resource("configmaps").Param("watch", "true").
			Param("fieldSelector", fields.OneTermEqualSelector("metadata.name", name).String()).Watch(ctx)
		if err != nil {
			return
		}
		defer changes.Stop()
		for change := range changes.ResultChan() {
			if m, ok := change.Object.(*corev1.ConfigMap); ok && change.Type != watch.Deleted {
				seen(m.Data, nil)
			} else if ok {
				seen(nil, nil)
			}
		}
	}, followEvery)
}
