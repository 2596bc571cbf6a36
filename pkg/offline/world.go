package offline

import (
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/control"
	"github.com/outrigger-autoscaler/outrigger/pkg/ingest"
	"github.com/outrigger-autoscaler/outrigger/pkg/model"
	"github.com/outrigger-autoscaler/outrigger/pkg/plan"
)

// world is the cluster as it would be with the manifests applied.
type world struct {
	interner *ingest.Interner
	now      time.Time
	pods     map[model.PodKey]*model.Pod
	members  map[workloadKey][]*model.Pod
	newPods  int
	changes  []model.Change
	events   []control.Event

	priorities   map[string]int32 // the empty name holds the default
	classes      map[string]*storagev1.StorageClass
	defaultClass string
	claims       map[model.Key]bool
	assumptions  []string
}

func (f *Files) world(now time.Time) (*world, error) {
	w := &world{
		interner: f.interner, now: now, changes: slices.Clone(f.changes),
		pods: make(map[model.PodKey]*model.Pod, len(f.pods)), members: map[workloadKey][]*model.Pod{},
		priorities: map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000},
		classes:    map[string]*storagev1.StorageClass{}, claims: map[model.Key]bool{},
	}
	for _, change := range f.changes {
		if put, ok := change.(model.Put[*model.Claim]); ok {
			w.claims[put.Record.ID()] = true
		}
	}
	for _, pod := range f.pods {
		w.put(pod)
	}
	if err := w.apply(f.manifests); err != nil {
		return nil, err
	}
	if f.snapshot == nil {
		w.noteGaps(f.seen)
	}
	w.changes = append(w.changes, model.Relist[*model.Pod]{Records: slices.SortedFunc(maps.Values(w.pods), func(a, b *model.Pod) int { return a.Compare(b.PodKey) })})
	return w, nil
}

// apply goes through the manifests in the order of what depends on what, and within that so that a
// manifest overrides what was read from the cluster.
func (w *world) apply(manifests []manifest) error {
	manifests = slices.Clone(manifests)
	slices.SortStableFunc(manifests, func(a, b manifest) int { return rank(a) - rank(b) })
	for _, m := range manifests {
		switch o := m.object.(type) {
		case *schedulingv1.PriorityClass:
			if w.priorities[o.Name] = o.Value; o.GlobalDefault {
				w.priorities[""] = o.Value
			}
		case *storagev1.StorageClass:
			if w.classes[o.Name] = o; o.Annotations[defaultClassAnnotation] == "true" {
				w.defaultClass = o.Name
			}
		case *corev1.PersistentVolumeClaim:
			w.addClaim(o)
		case *corev1.ConfigMap:
			tiers, err := plan.ParsePriorities(o.Data[model.PrioritiesKey])
			if err != nil {
				return fmt.Errorf("%s: ConfigMap %q: field \"data.%s\": %w", m.file, o.Name, model.PrioritiesKey, err)
			}
			w.events = append(w.events, control.PrioritiesChanged{Tiers: tiers})
		case *batchv1.CronJob:
			w.assume("CronJob %s/%s is not running.", o.Namespace, o.Name)
		case *appsv1.DaemonSet:
			w.add(o)
			w.assume("DaemonSet %s/%s takes room on new nodes; its pods on the present nodes are as in the input.", o.Namespace, o.Name)
		default:
			if load, ok := workloadOf(o); !ok {
				w.add(o)
			} else if err := w.deploy(m, load); err != nil {
				return err
			}
		}
	}
	return nil
}

func rank(m manifest) int {
	_, isClaim := m.object.(*corev1.PersistentVolumeClaim)
	switch _, isWorkload := workloadOf(m.object); {
	case isClaim:
		return 1
	case isWorkload && applied(m):
		return 2
	case isWorkload:
		return 3
	}
	return 0
}

func (w *world) add(o object) {
	if change, ok := w.interner.Change(o); ok {
		w.changes = append(w.changes, change)
	}
}

// put counts an unbound pod as refused: there is no scheduler here to ask.
func (w *world) put(pod *model.Pod) {
	if pod.Node == "" && pod.Refused == 0 {
		refused := *pod
		refused.Refused, pod = model.Instant(w.now.Unix()), &refused
	}
	w.pods[pod.PodKey] = pod
	for _, key := range workloadsOf(pod) {
		w.members[key] = append(w.members[key], pod)
	}
}

// noteGaps says what follows from the kinds that the input lacks.
func (w *world) noteGaps(seen map[string]bool) {
	var daemons, claims bool
	for _, pod := range w.pods {
		daemons, claims = daemons || pod.Traits.Daemon, claims || len(pod.Claims()) > 0 && pod.UID != ""
	}
	for _, gap := range []struct {
		applies bool
		text    string
	}{
		{!seen["Node"], "The input has no nodes, so the cluster starts empty and every group from zero."},
		{seen["Node"] && !seen["Pod"], "The input has nodes but no pods, so every node is empty. Add `kubectl get pods -A -o json`."},
		{seen["Pod"] && !seen["PodDisruptionBudget"], "No disruption budget keeps a node, as the input has none (`kubectl get pdb -A -o json`)."},
		{daemons && !seen["DaemonSet"], "New nodes run no DaemonSets, as the input has only their pods (`kubectl get daemonsets -A -o json`)."},
		{claims && !seen["PersistentVolume"], "Pods with volumes cannot be judged, as the input has no volumes (`kubectl get pv,pvc,storageclasses -A -o json`)."},
	} {
		if gap.applies {
			w.assume("%s", gap.text)
		}
	}
}

func (w *world) assume(format string, args ...any) {
	w.assumptions = append(w.assumptions, fmt.Sprintf(format, args...))
}
