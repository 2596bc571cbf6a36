# The AWS values of the Cluster Autoscaler (CA) chart keep their names and meaning here.
# Set autoDiscovery.clusterName or autoscalingGroups, and image.registry. The rest is optional.

## Which groups to manage

autoDiscovery:
  # Manage every Auto Scaling group that has all of the tags below.
  clusterName: ""
  # Templates; each is `key` or `key=value`.
  tags:
    - k8s.io/cluster-autoscaler/enabled
    - k8s.io/cluster-autoscaler/{{ .Values.autoDiscovery.clusterName }}
# Groups by name, as {name, minSize, maxSize}. These bounds replace the group's own.
autoscalingGroups: []

# Run beside a live autoscaler, as a second release, and only report what Outrigger would do.
# The autoscaler gets --dry-run, the proxy and the RBAC are read-only, and a service account named
# in rbac.serviceAccount.name is borrowed, never created. Safe to use with CA's own values file.
shadowMode: false

## Images

image:
  # Where `make image REGISTRY=...` pushed <registry>/autoscaler and <registry>/awsproxy.
  # The default is the name inside the image tarballs, and works only on nodes that loaded them.
  registry: localhost/outrigger
  # Full name of the autoscaler image, if it is not <registry>/autoscaler.
  repository: ""
  # Tag of both images. Default: the chart's appVersion.
  tag: ""
  # sha256:... of the autoscaler image.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

## The autoscaler container: talks to Kubernetes, and has no AWS credentials

# Flags. A null value gives a bare flag. A key is cut at its first `_`, so that a flag can repeat.
extraArgs: {}
# Flags, passed as written.
customArgs: []
# The priority expander's ConfigMap, as a map or a string. Needs extraArgs.expander to list `priority`.
expanderPriorities:
priorityConfigMapAnnotations: {}
# When empty: requests of 50m and 128Mi, and a memory limit of 1Gi. Anything set here replaces
# all three. The Go memory limit follows the container's.
resources: {}
autoscaler:
  # NAME: value
  extraEnv: {}
  # Mounts of extraVolumes, such as a kubeconfig.
  extraVolumeMounts: []

## The awsproxy container: talks to AWS, and has no Kubernetes token

# A template. When empty, the region comes from the injected environment or instance metadata.
awsRegion: ""
# Static keys. Prefer a role: see rbac.serviceAccount.annotations.
awsAccessKeyID: ""
awsSecretAccessKey: ""
# An existing Secret with the keys AwsAccessKeyId and AwsSecretAccessKey. As in CA's chart, it is
# used only when the two values above are not empty.
secretKeyRefNameOverride: ""
# CA's file of endpoint overrides; mount it with extraVolumeMounts.
cloudConfigPath: ""
# NAME: value. KUBERNETES_*, GOMEMLIMIT, GOGC and GOMAXPROCS go to the autoscaler instead.
extraEnv: {}
# NAME: {name, key}
extraEnvConfigMaps: {}
extraEnvSecrets: {}
envFromConfigMap: ""
envFromSecret: ""
extraVolumes: []
extraVolumeMounts: []
# volume name: {name, mountPath, items}
extraVolumeSecrets: {}
awsproxy:
  # false makes it a plain container, for Kubernetes 1.28 and older.
  nativeSidecar: true
  # Where credentials may come from: a comma list of irsa, pod-identity, environment, shared-config
  # and imds, or auto. When empty: irsa,pod-identity if the service account names a role, else auto.
  credentialsSource: ""
  # Flags, written like extraArgs above.
  extraArgs: {}
  image:
    repository: ""
    tag: ""
    digest: ""
  # When empty: requests of 10m and 32Mi, and a memory limit of 128Mi.
  resources: {}

## Permissions

rbac:
  create: true
  # false creates no ClusterRole, for clusters where an administrator grants it separately.
  clusterScoped: true
  annotations: {}
  additionalRules: []
  serviceAccount:
    create: true
    name: ""
    # Templates. For IRSA: eks.amazonaws.com/role-arn.
    annotations: {}
    # Set on the ServiceAccount only. The pod mounts its token into the autoscaler alone.
    automountServiceAccountToken: true

## The pod

# The default name is that of CA's chart, so that an upgrade keeps the Deployment's selector and
# the service account that the IAM role trusts.
nameOverride: ""
fullnameOverride: ""
replicaCount: 1
revisionHistoryLimit: 10
# When empty, a new pod must be ready before an old one goes. With hostNetwork the old one goes
# at once, because it holds the ports.
updateStrategy: {}
deployment:
  annotations: {}
  # Replaces the Deployment's selector labels.
  selector: {}
additionalLabels: {}
# Also part of the Deployment's selector, which cannot change after the first install.
podLabels: {}
podAnnotations: {}
priorityClassName: system-cluster-critical
nodeSelector: {}
tolerations: []
# When empty, replicas prefer different nodes.
affinity: {}
topologySpreadConstraints: []
# Takes ports 8085 to 8088 of the node. Only the privileged Pod Security level allows it.
hostNetwork: false
dnsPolicy: ClusterFirst
dnsConfig: {}
# These run before awsproxy, and get no Kubernetes token.
initContainers: []
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
# For both containers.
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

## Other objects

# Set to null for none. To use minAvailable, set maxUnavailable to null.
podDisruptionBudget:
  maxUnavailable: 1
  annotations: {}
  selector: {}

service:
  create: true
  type: ClusterIP
  servicePort: 8085
  portName: http
  annotations: {}
  labels: {}
  selector: {}
  clusterIP: ""
  externalIPs: []
  loadBalancerIP: ""
  loadBalancerSourceRanges: []

# Scrapes both containers. Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  namespace: monitoring
  interval: 10s
  path: /metrics
  # The ServiceMonitor's own labels, by which Prometheus selects it.
  selector:
    release: prometheus-operator
  annotations: {}
  # Lists of rules; templates.
  relabelings:
  metricRelabelings:

# Needs the Prometheus Operator, and something that scrapes the pod, such as the ServiceMonitor.
prometheusRule:
  enabled: false
  namespace: monitoring
  additionalLabels: {}
  interval: ""
  # Include the alerts of files/alerts.yaml.
  defaultRules: true
  # Label matchers that select this release's series in those alerts. The default fits the
  # ServiceMonitor: job="<full name>", namespace="<release namespace>".
  scope: ""
  # Your own rules; templates.
  rules: []

# A ConfigMap that Grafana's dashboard sidecar picks up.
grafanaDashboard:
  enabled: false
  # Default: the release's.
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}

networkPolicy:
  enabled: false
  # Peers that may reach the two health and metrics ports. Empty means any.
  ingressFrom: []
  # Replaces the default egress rules: DNS, TCP 443 and 6443, instance metadata and the Pod
  # Identity agent. Set it if you use an HTTPS proxy or another port.
  egress: []

# Sizes the autoscaler container. Needs the Vertical Pod Autoscaler.
vpa:
  enabled: false
  updateMode: Auto
  recommender: default
  containerPolicy: {}

# More manifests; templates.
extraObjects: []

# Only aws is supported.
cloudProvider: aws
# Render for this Kubernetes version instead of the cluster's.
kubeTargetVersionOverride: ""
