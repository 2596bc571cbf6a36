package kubelet

import (
	"context"
	"errors"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// heartbeat is how often a kubelet renews its lease. The node lifecycle
// controller watches those, and keeps the not-ready and cordon taints.
const heartbeat = 10 * time.Second

func (p *Player) syncNode(ctx context.Context, m machine) (time.Time, error) {
	nodes, now := p.client.CoreV1().Nodes(), time.Now()
	registers, ready := m.launched.Add(m.Boot/2), m.launched.Add(m.Boot)
	if m.ended {
		return time.Time{}, errors.Join(
			ignoreNotFound(nodes.Delete(ctx, m.ID, metav1.DeleteOptions{})),
			ignoreNotFound(p.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Delete(ctx, m.ID, metav1.DeleteOptions{})))
	}
	if now.Before(registers) {
		return registers, nil
	}
	node, err := nodes.Get(ctx, m.ID, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		if p.heldAt(Unregistered) {
			return time.Time{}, nil
		}
		node, err = nodes.Create(ctx, m.node(), metav1.CreateOptions{})
	}
	if err != nil {
		return time.Time{}, err
	}
	if now.Before(ready) {
		return ready, nil
	}
	if !IsReady(node) && !p.heldAt(NotReady) {
		node.Status.Conditions = conditions(true)
		_, err = nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{})
	}
	return now.Add(heartbeat), errors.Join(err, p.renewLease(ctx, m.ID))
}

// IsReady reports whether a node's Ready condition is true.
func IsReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func (p *Player) renewLease(ctx context.Context, node string) error {
	leases := p.client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	spec := coordinationv1.LeaseSpec{HolderIdentity: &node, LeaseDurationSeconds: new(int32(40)), RenewTime: new(metav1.NowMicro())}
	lease, err := leases.Get(ctx, node, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: spec}, metav1.CreateOptions{})
	case err == nil:
		lease.Spec = spec
		_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	return err
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
