package ingest

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/utils/ptr"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// Namespace makes the record of a namespace.
func (in *Interner) Namespace(ns *corev1.Namespace) *model.Namespace {
	return &model.Namespace{Key: in.key(ns), Labels: in.labels(sortedLabels(ns.Labels))}
}

// Budget makes the record of a disruption budget.
func (in *Interner) Budget(pdb *policyv1.PodDisruptionBudget) *model.Budget {
	b := &model.Budget{
		Key:           in.key(pdb),
		Pods:          in.selector(pdb.Spec.Selector, []string{pdb.Namespace}, nil),
		Allowed:       pdb.Status.DisruptionsAllowed,
		Expected:      pdb.Status.ExpectedPods,
		Healthy:       pdb.Status.CurrentHealthy,
		Desired:       pdb.Status.DesiredHealthy,
		EvictsUnready: ptr.Deref(pdb.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow,
	}
	if pdb.Status.ObservedGeneration < pdb.Generation {
		b.Allowed = 0 // the Eviction API refuses until the status has caught up
	}
	return b
}

// ReplicaSet makes the record of a ReplicaSet.
func (in *Interner) ReplicaSet(rs *appsv1.ReplicaSet) *model.ReplicaSet {
	return &model.ReplicaSet{Key: in.key(rs), Replicas: ptr.Deref(rs.Spec.Replicas, 1)}
}

// ReplicationController makes the record of a ReplicationController.
func (in *Interner) ReplicationController(rc *corev1.ReplicationController) *model.ReplicationController {
	return &model.ReplicationController{Key: in.key(rc), Replicas: ptr.Deref(rc.Spec.Replicas, 1)}
}

// StatefulSet makes the record of a StatefulSet.
func (in *Interner) StatefulSet(set *appsv1.StatefulSet) *model.StatefulSet {
	return &model.StatefulSet{Key: in.key(set), Replicas: ptr.Deref(set.Spec.Replicas, 1)}
}

// Job makes the record of a Job.
func (in *Interner) Job(job *batchv1.Job) *model.Job { return &model.Job{Key: in.key(job)} }
