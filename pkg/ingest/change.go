package ingest

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// Change returns the change that puts an object into a cluster, or false if the model has no use for its type.
func (in *Interner) Change(object runtime.Object) (model.Change, bool) {
	switch o := object.(type) {
	case *corev1.Pod:
		if Finished(o) {
			return model.Delete[*model.Pod]{Key: in.key(o)}, true
		}
		return put(in.Pod(o))
	case *corev1.Node:
		return put(in.Node(o))
	case *corev1.Namespace:
		return put(in.Namespace(o))
	case *policyv1.PodDisruptionBudget:
		return put(in.Budget(o))
	case *appsv1.DaemonSet:
		return put(in.DaemonSet(o))
	case *appsv1.ReplicaSet:
		return put(in.ReplicaSet(o))
	case *corev1.ReplicationController:
		return put(in.ReplicationController(o))
	case *appsv1.StatefulSet:
		return put(in.StatefulSet(o))
	case *batchv1.Job:
		return put(in.Job(o))
	case *corev1.PersistentVolumeClaim:
		return put(in.Claim(o))
	case *corev1.PersistentVolume:
		return put(in.Volume(o))
	case *storagev1.StorageClass:
		return put(in.StorageClass(o))
	case *storagev1.CSIDriver:
		return put(in.Driver(o))
	case *storagev1.CSINode:
		return put(in.NodeDrivers(o))
	case *storagev1.CSIStorageCapacity:
		return put(in.StorageCapacity(o))
	case *storagev1.VolumeAttachment:
		return put(in.VolumeAttachment(o))
	case *resourcev1.ResourceClaim:
		return put(in.DeviceClaim(o))
	case *resourcev1.ResourceSlice:
		return put(in.DeviceSlice(o))
	case *resourcev1.DeviceClass:
		return put(in.DeviceClass(o))
	case *resourcev1.DeviceTaintRule:
		return put(in.DeviceTaintRule(o))
	}
	return nil, false
}

func put[R model.Record[R]](record R) (model.Change, bool) { return model.Put[R]{Record: record}, true }
