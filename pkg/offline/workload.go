package offline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// maxNewPods bounds the pods that manifests may stand for: several times what Kubernetes supports.
const maxNewPods = 500_000

// workload is an object that makes pods.
type workload struct {
	owner model.Owner
	// replicas is nil where the object leaves the number to its default, or to an autoscaler.
	replicas *int32
	template *corev1.PodTemplateSpec
	claims   []corev1.PersistentVolumeClaim
}

func workloadOf(o object) (workload, bool) {
	owner := func(kind string) model.Owner { return model.Owner{Kind: kind, Name: o.GetName()} }
	switch o := o.(type) {
	case *corev1.Pod:
		return workload{owner: owner(""), template: &corev1.PodTemplateSpec{ObjectMeta: o.ObjectMeta, Spec: o.Spec}}, true
	case *appsv1.Deployment:
		return workload{owner: owner("Deployment"), replicas: o.Spec.Replicas, template: &o.Spec.Template}, true
	case *appsv1.ReplicaSet:
		return workload{owner: owner("ReplicaSet"), replicas: o.Spec.Replicas, template: &o.Spec.Template}, true
	case *corev1.ReplicationController:
		return workload{owner: owner("ReplicationController"), replicas: o.Spec.Replicas, template: cmp.Or(o.Spec.Template, &corev1.PodTemplateSpec{})}, true
	case *appsv1.StatefulSet:
		return workload{owner: owner("StatefulSet"), replicas: o.Spec.Replicas, template: &o.Spec.Template, claims: o.Spec.VolumeClaimTemplates}, true
	case *batchv1.Job:
		return workload{owner: owner("Job"), replicas: new(parallelism(&o.Spec)), template: &o.Spec.Template}, true
	}
	return workload{}, false
}

func parallelism(job *batchv1.JobSpec) int32 {
	if job.Suspend != nil && *job.Suspend {
		return 0
	}
	pods := *cmp.Or(job.Parallelism, new(int32(1)))
	return min(pods, *cmp.Or(job.Completions, &pods))
}

// workloadKey names the workload that a pod belongs to. A Deployment's ReplicaSets are named after it
// and the hash of their template.
type workloadKey struct {
	namespace string
	owner     model.Owner
}

func workloadsOf(pod *model.Pod) []workloadKey {
	owner := pod.Traits.Owner
	keys := []workloadKey{{pod.Namespace, model.Owner{Name: pod.Name}}, {pod.Namespace, owner}}
	if i := strings.LastIndexByte(owner.Name, '-'); owner.Kind == "ReplicaSet" && i > 0 {
		keys = append(keys, workloadKey{pod.Namespace, model.Owner{Kind: "Deployment", Name: owner.Name[:i]}})
	}
	return keys
}

// deploy adds the pods that a workload would have once it has settled. A manifest's pods take the
// place of those that the workload has now. A workload read from the cluster keeps its pods, and gains
// those that it lacks.
func (w *world) deploy(m manifest, load workload) error {
	existing := slices.DeleteFunc(w.members[workloadKey{m.GetNamespace(), load.owner}], func(pod *model.Pod) bool { return w.pods[pod.PodKey] != pod || pod.Deleted != 0 })
	replicas := max(len(existing), 1)
	if load.replicas != nil {
		replicas = int(*load.replicas)
	}
	name := fmt.Sprintf("%s %s/%s", cmp.Or(load.owner.Kind, "Pod"), m.GetNamespace(), m.GetName())
	if w.newPods += replicas; replicas < 0 || w.newPods > maxNewPods {
		return fmt.Errorf("%s: %s: field \"spec.replicas\" is %d; it must be 0 or more, and all workloads together at most %d", m.file, name, replicas, maxNewPods)
	}
	if len(load.template.Spec.Containers) == 0 {
		return fmt.Errorf("%s: %s has no containers; check the indentation under spec.template", m.file, name)
	}
	if !applied(m) {
		if len(existing) > 0 {
			w.assume("%s already has %s; the manifest's %d take their place, and the surge of the rollout is not counted.", name, model.Count(len(existing), "pod"), replicas)
		}
		for _, pod := range existing {
			delete(w.pods, pod.PodKey)
		}
		existing = nil
		w.assume("Pods from manifests are taken as written: nothing that a webhook, LimitRange or RuntimeClass would add is counted.")
	} else if replicas > len(existing) {
		w.assume("%s has %d of its %d pods in the input; the rest are planned as new.", name, len(existing), replicas)
	}
	for ordinal, missing := 0, replicas-len(existing); missing > 0; ordinal++ {
		if w.addPod(m, load, ordinal) {
			missing--
		}
	}
	return nil
}

// addPod reports false if the name is taken.
func (w *world) addPod(m manifest, load workload, ordinal int) bool {
	key := model.PodKey{Namespace: m.GetNamespace(), Name: m.GetName()}
	if load.owner.Kind != "" || ordinal > 0 {
		key.Name += "-" + strconv.Itoa(ordinal)
	}
	if w.pods[key] != nil {
		return false
	}
	template := *load.template
	template.Labels = maps.Clone(template.Labels)
	owner := load.owner
	if owner.Kind == "Deployment" {
		owner = model.Owner{Kind: "ReplicaSet", Name: owner.Name + "-new"}
		metav1.SetMetaDataLabel(&template.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey, "new")
	}
	w.resolvePriority(&template.Spec)
	w.resolveVolumes(key, &template.Spec, load.claims)
	pod := w.interner.PodFromTemplate(key, &template)
	traits := *pod.Traits
	if owner.Kind != "" {
		traits.Owner, pod.Traits = owner, &traits
	}
	w.put(pod)
	return true
}

func (w *world) resolvePriority(spec *corev1.PodSpec) {
	if spec.Priority != nil {
		return
	}
	if value, known := w.priorities[spec.PriorityClassName]; known {
		spec.Priority = &value
	} else if spec.PriorityClassName != "" {
		w.assume("PriorityClass %s is not in the input, so its pods have priority 0.", spec.PriorityClassName)
	}
}
