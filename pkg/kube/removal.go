package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/ingest"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// Evict asks once: when to ask again is control's decision. The UID keeps a StatefulSet's
// replacement, which has the same name, from being evicted in the pod's place.
func (c *Client) Evict(ctx context.Context, command *control.Evict) error {
	pod := command.Pod
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{GracePeriodSeconds: new(int64(command.Grace.Seconds())), Preconditions: metav1.NewUIDPreconditions(pod.UID)},
	}
	return c.policy.Post().AbsPath("/api/v1").Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		MaxRetries(0).Body(eviction).Do(ctx).Error()
}

// ListPods reads a node's unfinished pods. A list without a resource version is a consistent one.
func (c *Client) ListPods(ctx context.Context, in *ingest.Interner, node string) ([]*model.Pod, error) {
	var list corev1.PodList
	selector := fields.OneTermEqualSelector("spec.nodeName", node).String() + "," + unfinished
	if err := c.core.Get().Resource("pods").Param("fieldSelector", selector).Do(ctx).Into(&list); err != nil {
		return nil, err
	}
	pods := make([]*model.Pod, len(list.Items))
	for i := range list.Items {
		pods[i] = in.Pod(&list.Items[i])
	}
	return pods, nil
}

// ListRegistered reads the instance id of every Node, consistently and a page at a time.
func (c *Client) ListRegistered(ctx context.Context, in *ingest.Interner) (instances []string, err error) {
	for token := ""; ; {
		var page corev1.NodeList
		if err := c.core.Get().Resource("nodes").Param("limit", "250").Param("continue", token).Do(ctx).Into(&page); err != nil {
			return nil, err
		}
		for i := range page.Items {
			instances = append(instances, in.Node(&page.Items[i]).Instance)
		}
		if token = page.Continue; token == "" {
			return instances, nil
		}
	}
}
