package stack

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outrigger-autoscaler/outrigger/test/controlplane"
)

// Where Cluster Autoscaler's example manifest puts things.
const (
	Namespace       = metav1.NamespaceSystem
	Name            = "cluster-autoscaler" // of the service account, its roles and the lease
	StatusConfigMap = "cluster-autoscaler-status"
)

func allow(verbs, group, resources string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: strings.Fields(verbs), APIGroups: []string{group}, Resources: strings.Fields(resources), ResourceNames: names}
}

const read = "get list watch"

// What that manifest grants. Notably absent: patching or deleting nodes,
// deleting pods, watching leases, and reading Deployments.
var (
	clusterRules = []rbacv1.PolicyRule{
		allow(read, "", "namespaces nodes persistentvolumeclaims persistentvolumes pods replicationcontrollers services"),
		allow(read, "apps", "daemonsets replicasets statefulsets"),
		allow(read+" patch", "batch", "jobs"),
		allow(read, "resource.k8s.io", "deviceclasses resourceclaims resourceslices"),
		allow(read, "storage.k8s.io", "csidrivers csinodes csistoragecapacities storageclasses volumeattachments"),
		allow("list watch", "policy", "poddisruptionbudgets"),
		allow("update", "", "nodes pods/status"),
		allow("create", "", "pods/eviction"),
		allow("create patch", "", "endpoints events"),
		allow("get update", "", "endpoints", Name),
		allow("create", "coordination.k8s.io", "leases"),
		allow("get update", "coordination.k8s.io", "leases", Name),
	}
	namespaceRules = []rbacv1.PolicyRule{
		allow("create list watch", "", "configmaps"),
		allow("delete get update watch", "", "configmaps", StatusConfigMap, "cluster-autoscaler-priority-expander"),
	}
)

// grantAccess creates the service account and its roles, unless they exist, and returns its kubeconfig.
func grantAccess(ctx context.Context, plane *controlplane.ControlPlane) (string, error) {
	rbac, meta, create := plane.Client.RbacV1(), metav1.ObjectMeta{Name: Name}, metav1.CreateOptions{}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: Namespace, Name: Name}}
	for _, err := range []error{
		errorOf(plane.Client.CoreV1().ServiceAccounts(Namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: meta}, create)),
		errorOf(rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: clusterRules}, create)),
		errorOf(rbac.Roles(Namespace).Create(ctx, &rbacv1.Role{ObjectMeta: meta, Rules: namespaceRules}, create)),
		errorOf(rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: Name}}, create)),
		errorOf(rbac.RoleBindings(Namespace).Create(ctx, &rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: Name}}, create)),
	} {
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return "", fmt.Errorf("granting the autoscaler access: %w", err)
		}
	}
	return plane.ServiceAccountKubeconfig(ctx, Namespace, Name)
}

func errorOf[T any](_ T, err error) error { return err }
