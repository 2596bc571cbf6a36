package charts_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	keyDirectory   = "/var/run/outrigger"
	tokenDirectory = "/var/run/secrets/kubernetes.io/serviceaccount"
)

// everything switches on each object and names what can be named.
const everything = discovery + `
fullnameOverride: cluster-autoscaler
awsAccessKeyID: id
awsSecretAccessKey: secret
extraArgs: {expander: "priority,least-waste"}
expanderPriorities: {10: [".*"], 50: [spot]}
podLabels: {app: autoscaler, team: platform}
deployment: {selector: {app: autoscaler}}
service: {selector: {app: autoscaler}, clusterIP: 10.96.0.50}
rbac:
  serviceAccount: {name: cluster-autoscaler}
  additionalRules: [{apiGroups: [""], resources: [pods], verbs: [delete]}]
serviceMonitor: {enabled: true}
prometheusRule: {enabled: true}
grafanaDashboard: {enabled: true}
networkPolicy: {enabled: true, ingressFrom: [{namespaceSelector: {}}]}
vpa: {enabled: true}
extraObjects: [{apiVersion: v1, kind: LimitRange, metadata: {name: extra}}]
`

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestNamesAndSelectorAreThoseOfClusterAutoscalersChart(t *testing.T) {
	standard := func(release, name string) map[string]string {
		return map[string]string{"app.kubernetes.io/instance": release, "app.kubernetes.io/name": name}
	}
	const usual = "aws-cluster-autoscaler"
	for _, c := range []struct {
		release, values, name, account string
		selector                       map[string]string
	}{
		{"ca", "", "ca-" + usual, "ca-" + usual, standard("ca", usual)},
		{usual, "", usual, usual, standard(usual, usual)},
		{"my-" + usual, "", "my-" + usual + "-" + usual, "my-" + usual + "-" + usual, standard("my-"+usual, usual)},
		{"ca", "nameOverride: scaler", "ca-scaler", "ca-scaler", standard("ca", "scaler")},
		{"ca", "fullnameOverride: x\nrbac: {serviceAccount: {name: irsa}}", "x", "irsa", standard("ca", usual)},
		{"ca", "rbac: {serviceAccount: {create: false}}", "ca-" + usual, "default", standard("ca", usual)},
		{"ca", "podLabels: {team: a}\nadditionalLabels: {cost: b}", "ca-" + usual, "ca-" + usual, labels.Merge(standard("ca", usual), labels.Set{"team": "a"})},
		{"ca", "podLabels: {app: a}\ndeployment: {selector: {app: a}}", "ca-" + usual, "ca-" + usual, map[string]string{"app": "a"}},
	} {
		deployment := only[appsv1.Deployment](t, render(t, c.release, discovery+c.values), "Deployment")
		equal(t, c.values+": name", deployment.Name, c.name)
		equal(t, c.values+": service account", deployment.Spec.Template.Spec.ServiceAccountName, c.account)
		equal(t, c.values+": selector", deployment.Spec.Selector.MatchLabels, c.selector)
		if !labels.SelectorFromSet(c.selector).Matches(labels.Set(deployment.Spec.Template.Labels)) {
			t.Errorf("%s: the selector misses the pod's labels %v", c.values, deployment.Spec.Template.Labels)
		}
	}
}

func TestAWSSettingsGoToTheProxyAndTheTokenToTheCore(t *testing.T) {
	p := podOf(t, render(t, "ca", discovery+`
awsRegion: eu-west-1
awsAccessKeyID: id
awsSecretAccessKey: secret
cloudConfigPath: /config/cloud.conf
extraEnv: {HTTPS_PROXY: "http://proxy:3128", KUBERNETES_SERVICE_HOST: api}
extraEnvSecrets: {AWS_SESSION_TOKEN: {key: token}}
extraEnvConfigMaps: {AWS_PROFILE: {name: aws, key: profile}}
envFromSecret: aws
extraVolumeSecrets: {bundle: {mountPath: /bundle}}
extraVolumeMounts: [{name: config, mountPath: /config}, {name: token, mountPath: `+tokenDirectory+`/}]
podAnnotations: {eks.amazonaws.com/skip-containers: "mesh, logs"}
`))
	equal(t, "core's variables", variables(p.core), []string{"KUBERNETES_SERVICE_HOST", "POD_NAME", "POD_NAMESPACE"})
	equal(t, "core's envFrom", len(p.core.EnvFrom), 0)
	equal(t, "core's mounts", mounts(p.core), []string{keyDirectory, tokenDirectory})
	equal(t, "proxy's variables", variables(p.proxy), []string{"AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_REGION", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "HTTPS_PROXY"})
	equal(t, "proxy's envFrom", len(p.proxy.EnvFrom), 1)
	equal(t, "proxy's mounts", mounts(p.proxy), []string{"/bundle", "/config", keyDirectory})
	equal(t, "proxy's flags", p.proxy.Command[2:], []string{"--cloud-config=/config/cloud.conf"})
	equal(t, "automount", *p.Spec.AutomountServiceAccountToken, false)
	equal(t, "skipped by the webhook", p.Annotations["eks.amazonaws.com/skip-containers"], "mesh,logs,aws-cluster-autoscaler")
	equal(t, "caller key's medium", p.Spec.Volumes[0].EmptyDir.Medium, corev1.StorageMediumMemory)
}

func TestCredentialSourceIsPinnedWhenARoleIsNamed(t *testing.T) {
	const role = "rbac: {serviceAccount: {annotations: {eks.amazonaws.com/role-arn: arn}}}\n"
	for values, want := range map[string][]string{
		"":   {},
		role: {"--credentials-source=irsa,pod-identity"},
		role + "awsAccessKeyID: id\nawsSecretAccessKey: secret": {},
		role + "awsproxy: {credentialsSource: pod-identity}":    {"--credentials-source=pod-identity"},
	} {
		equal(t, values, podOf(t, render(t, "ca", discovery+values)).proxy.Command[2:], want)
	}
}

func TestFlagsArriveAsTyped(t *testing.T) {
	p := podOf(t, render(t, "ca", discovery+`
autoscalingGroups: [{name: "a: b #c", minSize: 0, maxSize: 1000000}]
extraArgs:
  balancing-ignore-label_1: x
  balancing-ignore-label_2: "y"
  balance-similar-node-groups:
  max-nodes-total: 6400000
  scale-down-enabled: false
  scale-down-utilization-threshold: 0.65
  address: ":9000"
customArgs: ["--status-taint=a: b"]
`))
	equal(t, "flags", p.core.Command[1:], []string{
		"--cloud-provider=aws", "--namespace=ops", "--caller-key-file=" + keyDirectory + "/caller-key",
		"--nodes=0:1000000:a: b #c",
		"--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/prod",
		"--address=:9000", "--balance-similar-node-groups", "--balancing-ignore-label=x", "--balancing-ignore-label=y",
		"--max-nodes-total=6400000", "--scale-down-enabled=false", "--scale-down-utilization-threshold=0.65",
		"--status-taint=a: b",
	})
	equal(t, "probed port", p.core.LivenessProbe.HTTPGet.Port.IntValue(), 9000)
}

func TestSidecarIsNativeUnlessTurnedOff(t *testing.T) {
	native := podOf(t, render(t, "ca", discovery+"initContainers: [{name: prepare, image: x}]"))
	equal(t, "second init container", native.Spec.InitContainers[1].Name, "awsproxy")
	equal(t, "restart policy", *native.proxy.RestartPolicy, corev1.ContainerRestartPolicyAlways)

	plain := podOf(t, render(t, "ca", discovery+"kubeTargetVersionOverride: v1.28.5-eks-1\nawsproxy: {nativeSidecar: false}"))
	equal(t, "containers", []int{len(plain.Spec.InitContainers), len(plain.Spec.Containers)}, []int{0, 2})
	equal(t, "restart policy", plain.proxy.RestartPolicy, nil)
}

func TestImagesFollowRegistryTagAndDigest(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	p := podOf(t, render(t, "ca", discovery+"image: {registry: r.example.com/team/, tag: 2.5, digest: '"+digest+"'}"))
	equal(t, "images", []string{p.core.Image, p.proxy.Image}, []string{"r.example.com/team/autoscaler:2.5@" + digest, "r.example.com/team/awsproxy:2.5"})
}

func TestALargeRequestMeetsNoDefaultLimit(t *testing.T) {
	p := podOf(t, render(t, "ca", discovery+"resources: {requests: {memory: 4Gi}}"))
	equal(t, "limits", len(p.core.Resources.Limits), 0)
}

func TestEveryObjectRendersTheSameEachTime(t *testing.T) {
	m := render(t, "ca", everything)
	equal(t, "second rendering", render(t, "ca", everything), m)
	for _, object := range m {
		equal(t, object.GetKind()+"'s hook", object.GetAnnotations()["helm.sh/hook"], "")
	}
	budget := only[policyv1.PodDisruptionBudget](t, m, "PodDisruptionBudget")
	equal(t, "unready pods", *budget.Spec.UnhealthyPodEvictionPolicy, policyv1.AlwaysAllow)
	equal(t, "admitted peers", len(only[networkingv1.NetworkPolicy](t, m, "NetworkPolicy").Spec.Ingress[0].From), 2)
	equal(t, "cluster IP", only[corev1.Service](t, m, "Service").Spec.ClusterIP, "10.96.0.50")
}

func TestPrioritiesHaveIntegerKeys(t *testing.T) {
	m := render(t, "ca", discovery+"extraArgs: {expander: priority}\nexpanderPriorities: {10: ['.*'], 50: [spot]}")
	equal(t, "priorities", only[corev1.ConfigMap](t, m, "ConfigMap").Data["priorities"], "10: [\".*\"]\n50: [\"spot\"]")
}

func TestRoleFollowsRenamedLeaseAndStatus(t *testing.T) {
	role := only[rbacv1.Role](t, render(t, "ca", discovery+"extraArgs: {status-config-map-name: state}\ncustomArgs: [--leader-elect-resource-name, lock]"), "Role")
	var updated []string
	for _, rule := range role.Rules {
		if slices.Contains(rule.Verbs, "update") {
			updated = append(updated, rule.ResourceNames...)
		}
	}
	equal(t, "may update", updated, []string{"state", "lock"})
}

func TestAnyWorkloadsScaleIsReadableOnlyWithCapacityBuffers(t *testing.T) {
	for value, want := range map[string]bool{"true": true, "null": true, "false": false} {
		role := only[rbacv1.ClusterRole](t, render(t, "ca", discovery+"extraArgs: {capacity-buffer-controller-enabled: "+value+"}"), "ClusterRole")
		equal(t, value, slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return rule.Resources[0] == "*/scale" }), want)
	}
}

func TestShadowSharesNothingWithTheLiveReleaseAndOnlyReads(t *testing.T) {
	live, shadow := render(t, "ca", everything), render(t, "trial", everything+"shadowMode: true")
	for _, id := range shadow.ids() {
		if slices.Contains(live.ids(), id) {
			t.Errorf("both releases own %s", id)
		}
	}
	p := podOf(t, shadow)
	equal(t, "borrowed account", p.Spec.ServiceAccountName, "cluster-autoscaler")
	equal(t, "pod labels", p.Labels, map[string]string{"app.kubernetes.io/instance": "trial", "app.kubernetes.io/name": "outrigger-shadow", "team": "platform"})
	equal(t, "core's last flag", p.core.Command[len(p.core.Command)-1], "--dry-run")
	equal(t, "proxy's last flag", p.proxy.Command[len(p.proxy.Command)-1], "--read-only")
	equal(t, "cluster IP", only[corev1.Service](t, shadow, "Service").Spec.ClusterIP, "")
	for _, rule := range slices.Concat(only[rbacv1.ClusterRole](t, shadow, "ClusterRole").Rules, only[rbacv1.Role](t, shadow, "Role").Rules) {
		if slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb != "get" && verb != "list" && verb != "watch" }) {
			t.Errorf("a shadow may %v %v", rule.Verbs, rule.Resources)
		}
	}
}

func TestEachMistakeGetsOneMessage(t *testing.T) {
	for values, want := range map[string]string{
		"{}":                               "set autoDiscovery.clusterName",
		discovery + "cloudProvider: azure": `cloudProvider is "azure"`,
		discovery + "image: {repository: registry.k8s.io/autoscaling/cluster-autoscaler}": "a Cluster Autoscaler image",
		discovery + "image: {tag: v1.32.0}":                                               "a Cluster Autoscaler version",
		discovery + "image: {digest: abc}":                                                "digest",
		discovery + "image: {registry: 'https://r.example.com'}":                          "registry",
		discovery + "awsproxy: null":                                                      "--reset-then-reuse-values",
		discovery + "awsproxy: {nativeSidcar: false}":                                     "nativeSidcar",
		discovery + "shadow: true":                                                        "shadowMode=true",
		discovery + "shadowMode: 'false'":                                                 "shadowMode",
		discovery + "kubeTargetVersionOverride: v1.28.0":                                  "awsproxy.nativeSidecar=false",
		discovery + "awsAccessKeyID: id":                                                  "Set both",
		discovery + "podDisruptionBudget: {minAvailable: 1}":                              "maxUnavailable to null",
		discovery + "extraArgs: {kubeconfig: /k}":                                         "autoscaler.extraVolumeMounts",
		discovery + "extraArgs: [--v=4]":                                                  "extraArgs",
		discovery + "securityContext: {runAsUser: 0}":                                     "remove runAsUser",
		discovery + "serviceMonitor: {enabled: true}\nservice: {create: false}":           "service.create=true",
		"autoDiscovery: {clusterName: prod, tags: []}":                                    "autoDiscovery.tags is empty",
		"autoscalingGroups: [{name: a, minSize: 3, maxSize: 2}]":                          "above its maxSize",
		"autoscalingGroups: [{name: a, minSize: 3}]":                                      "maxSize",
	} {
		if out, err := template(t, "ca", values); err == nil || !strings.Contains(out, want) || strings.Count(out, "Error:") != 1 {
			t.Errorf("values %q: want one error with %q, got %v:\n%.400s", values, want, err, out)
		}
	}
}
