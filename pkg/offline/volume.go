package offline

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

const defaultClassAnnotation = "storageclass.kubernetes.io/is-default-class"

// resolveVolumes gives a new pod the claims that its controller would make. A volume whose claim is
// not known is left out, which lets the pod run anywhere.
func (w *world) resolveVolumes(pod model.PodKey, spec *corev1.PodSpec, templates []corev1.PersistentVolumeClaim) {
	volumes := slices.Clone(spec.Volumes)
	generate := func(volume, claim string, claimSpec corev1.PersistentVolumeClaimSpec) corev1.Volume {
		generated := &corev1.PersistentVolumeClaim{Spec: claimSpec}
		generated.Namespace, generated.Name = pod.Namespace, claim
		w.addClaim(generated)
		return corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}}
	}
	for i, v := range volumes {
		if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
			volumes[i] = generate(v.Name, pod.Name+"-"+v.Name, v.Ephemeral.VolumeClaimTemplate.Spec)
		}
	}
	for i := range templates {
		volumes = append(volumes, generate(templates[i].Name, templates[i].Name+"-"+pod.Name, templates[i].Spec))
	}
	spec.Volumes = slices.DeleteFunc(volumes, func(v corev1.Volume) bool {
		unknown := v.PersistentVolumeClaim != nil && !w.claims[model.Key{Namespace: pod.Namespace, Name: v.PersistentVolumeClaim.ClaimName}]
		if unknown {
			w.assume("A new volume can be made in any zone, unless the input has its StorageClass and that waits for the first consumer.")
		}
		return unknown
	})
}

// addClaim adds a claim that is yet to be made, if its class shows where its volume could be.
func (w *world) addClaim(claim *corev1.PersistentVolumeClaim) {
	key := model.Key{Namespace: claim.Namespace, Name: claim.Name}
	class := w.classes[*cmp.Or(claim.Spec.StorageClassName, &w.defaultClass)]
	if w.claims[key] || class == nil || class.VolumeBindingMode == nil || *class.VolumeBindingMode != storagev1.VolumeBindingWaitForFirstConsumer {
		return
	}
	claim.Spec.StorageClassName = &class.Name
	w.add(claim)
	w.claims[key] = true
}
