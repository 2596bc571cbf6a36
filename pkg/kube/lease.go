package kube

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// releaseTimeout bounds handing the lease back. If that fails, the lease simply runs out.
const releaseTimeout = 2 * time.Second

// Lease is the lock that the replicas share with Cluster Autoscaler.
type Lease struct {
	Namespace, Name, Identity            string
	Duration, RenewDeadline, RetryPeriod time.Duration
}

// Campaign waits for the lease and calls lead while it holds it; lead's context ends the moment the
// lease is in doubt. The lease is handed back only after lead has returned, so that no write of ours
// can overlap the next leader's. Campaign returns then, or when ctx ends before the lease is won.
func (c *Client) Campaign(ctx context.Context, lease Lease, lead func(held context.Context)) error {
	lock := &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: lease.Namespace, Name: lease.Name},
		Client:     coordinationv1.New(c.coordination),
		LockConfig: resourcelock.ResourceLockConfig{Identity: lease.Identity},
	}
	won := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: lease.Duration, RenewDeadline: lease.RenewDeadline, RetryPeriod: lease.RetryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(held context.Context) { won <- held }, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return fmt.Errorf("set up leader election: %w", err)
	}
	// The lease is renewed until lead returns, even after ctx has ended.
	renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		elector.Run(renewing)
	}()
	select {
	case held := <-won:
		lead(held)
	case <-ctx.Done():
	}
	stop()
	<-stopped
	if elector.IsLeader() {
		release(context.WithoutCancel(ctx), lock)
	}
	return nil
}

func release(ctx context.Context, lock *resourcelock.LeaseLock) {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	if record, _, err := lock.Get(ctx); err == nil && record.HolderIdentity == lock.Identity() {
		record.HolderIdentity, record.LeaseDurationSeconds, record.RenewTime = "", 1, metav1.Now()
		_ = lock.Update(ctx, *record)
	}
}
