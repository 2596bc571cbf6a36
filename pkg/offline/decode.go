package offline

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// lenient accepts what kubectl does. Skipping the search for repeated names also saves a fifth of the time.
var lenient = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// object is a Kubernetes API object.
type object interface {
	runtime.Object
	metav1.Object
}

type typeMeta struct{ apiVersion, kind string }

func (t typeMeta) group() string {
	group, _, _ := strings.Cut(t.apiVersion, "/")
	return group
}

// item is the type of a typed list's items.
func (t typeMeta) item() typeMeta { return typeMeta{t.apiVersion, strings.TrimSuffix(t.kind, "List")} }

func newObject[T any, P interface {
	*T
	object
}]() object {
	return P(new(T))
}

// kinds is the objects that bear on a plan. Any other is passed over.
var kinds = map[typeMeta]func() object{
	{"v1", "Pod"}:                               newObject[corev1.Pod],
	{"v1", "Node"}:                              newObject[corev1.Node],
	{"v1", "Namespace"}:                         newObject[corev1.Namespace],
	{"v1", "ConfigMap"}:                         newObject[corev1.ConfigMap],
	{"v1", "ReplicationController"}:             newObject[corev1.ReplicationController],
	{"v1", "PersistentVolume"}:                  newObject[corev1.PersistentVolume],
	{"v1", "PersistentVolumeClaim"}:             newObject[corev1.PersistentVolumeClaim],
	{"apps/v1", "Deployment"}:                   newObject[appsv1.Deployment],
	{"apps/v1", "ReplicaSet"}:                   newObject[appsv1.ReplicaSet],
	{"apps/v1", "StatefulSet"}:                  newObject[appsv1.StatefulSet],
	{"apps/v1", "DaemonSet"}:                    newObject[appsv1.DaemonSet],
	{"batch/v1", "Job"}:                         newObject[batchv1.Job],
	{"batch/v1", "CronJob"}:                     newObject[batchv1.CronJob],
	{"policy/v1", "PodDisruptionBudget"}:        newObject[policyv1.PodDisruptionBudget],
	{"scheduling.k8s.io/v1", "PriorityClass"}:   newObject[schedulingv1.PriorityClass],
	{"storage.k8s.io/v1", "StorageClass"}:       newObject[storagev1.StorageClass],
	{"storage.k8s.io/v1", "CSINode"}:            newObject[storagev1.CSINode],
	{"storage.k8s.io/v1", "CSIDriver"}:          newObject[storagev1.CSIDriver],
	{"storage.k8s.io/v1", "CSIStorageCapacity"}: newObject[storagev1.CSIStorageCapacity],
	{"storage.k8s.io/v1", "VolumeAttachment"}:   newObject[storagev1.VolumeAttachment],
	{"resource.k8s.io/v1", "ResourceClaim"}:     newObject[resourcev1.ResourceClaim],
	{"resource.k8s.io/v1", "ResourceSlice"}:     newObject[resourcev1.ResourceSlice],
	{"resource.k8s.io/v1", "DeviceClass"}:       newObject[resourcev1.DeviceClass],
}

// typeOf reads no further into an object than its type, which kubectl puts first.
func typeOf(text []byte) (t typeMeta) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), lenient...)
	if first, _ := decoder.ReadToken(); first.Kind() != '{' {
		return t
	}
	for t.apiVersion == "" || t.kind == "" {
		name, err := decoder.ReadToken()
		if err != nil || name.Kind() != '"' {
			break
		}
		switch name.String() {
		case "apiVersion":
			_ = json.UnmarshalDecode(decoder, &t.apiVersion)
		case "kind":
			_ = json.UnmarshalDecode(decoder, &t.kind)
		default:
			_ = decoder.SkipValue()
		}
	}
	return t
}

// decodeObject returns nil for a kind that has no bearing on a plan.
func decodeObject(t typeMeta, text []byte) (object, error) {
	build, known := kinds[t]
	if !known {
		return nil, misnamed(t, text)
	}
	o := build()
	if err := json.Unmarshal(text, o, lenient...); err != nil {
		return nil, fmt.Errorf("%s: %w", nameOf(t, text), explain(err))
	}
	if o.GetName() == "" {
		if o.SetName(o.GetGenerateName()); o.GetName() == "" {
			return nil, fmt.Errorf("a %s has no metadata.name", t.kind)
		}
	}
	// A dump may come from a newer server, but an unknown field in a manifest is a slip that would change the answer.
	if !applied(o) {
		if err := json.Unmarshal(text, build(), json.JoinOptions(lenient...), json.RejectUnknownMembers(true)); err != nil {
			return nil, fmt.Errorf("%s: %w", nameOf(t, text), explain(err))
		}
	}
	return o, nil
}

// applied reports whether the object was read from a cluster.
func applied(o object) bool { return o.GetUID() != "" }

// misnamed refuses a type that was meant to be one of kinds, since passing it over would lose its pods.
func misnamed(t typeMeta, text []byte) error {
	for known := range kinds {
		builtIn := !strings.Contains(t.group(), ".") || t.group() == known.group()
		if builtIn && strings.EqualFold(known.kind, strings.TrimSpace(t.kind)) {
			return fmt.Errorf("%s: apiVersion %q with kind %q is not served by Kubernetes; write apiVersion: %s and kind: %s",
				nameOf(t, text), t.apiVersion, t.kind, known.apiVersion, known.kind)
		}
	}
	return nil
}

func nameOf(t typeMeta, text []byte) string {
	var named struct {
		Metadata struct {
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
		} `json:"metadata"`
	}
	_ = json.Unmarshal(text, &named, lenient...) // whatever can be had of a faulty object
	return fmt.Sprintf("%s %q", t.kind, strings.TrimPrefix(named.Metadata.Namespace+"/"+named.Metadata.Name, "/"))
}

// explain words a decoding error by the field that it concerns.
func explain(err error) error {
	e, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	var path strings.Builder
	for token := range e.JSONPointer.Tokens() {
		if strings.Trim(token, "0123456789") == "" {
			fmt.Fprintf(&path, "[%s]", token)
		} else {
			path.WriteString("." + token)
		}
	}
	field := cmp.Or(strings.TrimPrefix(path.String(), "."), "the object")
	switch {
	case errors.Is(e.Err, json.ErrUnknownName):
		return fmt.Errorf("field %q is unknown; check its spelling and indentation", field)
	case e.Err != nil:
		return fmt.Errorf("field %q has a value that is not valid: %w", field, e.Err)
	}
	return fmt.Errorf("field %q must be %s", field, shapeOf(e.GoType))
}

func shapeOf(t reflect.Type) string {
	switch kind := t.Kind(); kind {
	case reflect.String:
		return "text; put the value in quotes"
	case reflect.Bool:
		return "true or false, without quotes"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "a map of fields"
	default:
		return "a number, without quotes"
	}
}
