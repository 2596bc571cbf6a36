package kubelet

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Annotations that say how a pod behaves, each a Go duration. The API keeps the
// times that they count from in whole seconds, so each may end up to a second early.
const (
	ReadyAfter = "kubelet.test/ready-after" // from its start until it is Ready; default at once
	RunsFor    = "kubelet.test/runs-for"    // from its start until it succeeds; default for ever
	StopsAfter = "kubelet.test/stops-after" // from its deletion until it is gone, within its grace period; default at once
)

func annotated(pod *corev1.Pod, key string) time.Duration {
	d, _ := time.ParseDuration(pod.Annotations[key]) // absent means zero
	return d
}

func (p *Player) syncPod(ctx context.Context, m machine, pod *corev1.Pod) (time.Time, error) {
	finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	switch {
	case m.ended && !finished:
		return time.Time{}, p.lose(ctx, pod)
	case pod.DeletionTimestamp != nil:
		grace := time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
		if stops := pod.DeletionTimestamp.Add(min(annotated(pod, StopsAfter), grace) - grace); time.Now().Before(stops) {
			return stops, nil
		}
		return time.Time{}, ignoreNotFound(p.delete(ctx, pod))
	case finished:
		return time.Time{}, nil
	}
	return p.run(ctx, pod)
}

// run reports the stage that a pod has reached, and returns when the next begins.
func (p *Player) run(ctx context.Context, pod *corev1.Pod) (next time.Time, err error) {
	now := time.Now()
	started := now
	if pod.Status.StartTime != nil {
		started = pod.Status.StartTime.Time
	}
	phase, ready := corev1.PodRunning, true
	switch readyAt, lifetime := started.Add(annotated(pod, ReadyAfter)), annotated(pod, RunsFor); {
	case now.Before(readyAt):
		ready, next = false, readyAt
	case lifetime > 0 && now.Before(started.Add(lifetime)):
		next = started.Add(lifetime)
	case lifetime > 0:
		phase, ready = corev1.PodSucceeded, false
	}
	if pod.Status.Phase != phase || PodIsReady(pod) != ready {
		_, err = p.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, withStatus(pod, metav1.NewTime(started), phase, ready), metav1.UpdateOptions{})
	}
	return next, ignoreNotFound(err)
}

// PodIsReady reports whether a pod's Ready condition is true.
func PodIsReady(pod *corev1.Pod) bool {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady {
			return c.Status == corev1.ConditionTrue
		}
	}
	return false
}

func withStatus(pod *corev1.Pod, started metav1.Time, phase corev1.PodPhase, ready bool) *corev1.Pod {
	readiness := corev1.ConditionFalse
	if ready {
		readiness = corev1.ConditionTrue
	}
	state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}}
	if phase == corev1.PodSucceeded {
		state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: started, FinishedAt: metav1.Now()}}
	}
	pod = pod.DeepCopy()
	pod.Status.Phase, pod.Status.StartTime, pod.Status.ContainerStatuses = phase, &started, nil
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: started},
		{Type: corev1.PodInitialized, Status: corev1.ConditionTrue, LastTransitionTime: started},
		{Type: corev1.ContainersReady, Status: readiness, LastTransitionTime: metav1.Now()},
		{Type: corev1.PodReady, Status: readiness, LastTransitionTime: metav1.Now()},
	}
	for _, c := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: c.Name, Image: c.Image, Ready: ready, State: state})
	}
	return pod
}

// lose removes a pod whose machine is off. Only the API server can say whether
// the pod was still there: the cache may be behind.
func (p *Player) lose(ctx context.Context, pod *corev1.Pod) error {
	err := p.delete(ctx, pod)
	if owner := metav1.GetControllerOf(pod); err == nil && (owner == nil || owner.Kind != "DaemonSet") {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.lost = append(p.lost, pod.Namespace+"/"+pod.Name+" on "+pod.Spec.NodeName)
	}
	if apierrors.IsConflict(err) { // the name is another pod's by now
		return nil
	}
	return ignoreNotFound(err)
}

func (p *Player) delete(ctx context.Context, pod *corev1.Pod) error {
	return p.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
	})
}
