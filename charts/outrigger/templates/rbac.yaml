{{- include "outrigger.check" . -}}
{{- /*
During an upgrade the old Cluster Autoscaler pod runs under these roles until the new pod is ready,
which may be never. So they also cover what CA watches, not only what Outrigger does.
*/ -}}
{{- define "outrigger.clusterRules" -}}
- apiGroups: [""]
  resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, podtemplates, replicationcontrollers, services]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [daemonsets, deployments, replicasets, statefulsets]
  verbs: [get, list, watch]
- apiGroups: [batch]
  resources: [cronjobs, jobs]
  verbs: [get, list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
  verbs: [get, list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, devicetaintrules, resourceclaims, resourceslices]
  verbs: [get, list, watch]
- apiGroups: [autoscaling.x-k8s.io]
  resources: [capacitybuffers]
  verbs: [get, list, watch]
{{- if include "outrigger.coreCommand" . | regexMatch "--capacity-buffer-[a-z-]+-enabled(=true)?\"" }}
# A buffer's scalableRef may name a workload of any kind.
- apiGroups: ["*"]
  resources: ["*/scale"]
  verbs: [get]
{{- end }}
{{- if not .Values.shadowMode }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [update]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
- apiGroups: [autoscaling.x-k8s.io]
  resources: [capacitybuffers/status]
  verbs: [patch, update]
{{- with .Values.rbac.additionalRules }}
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "outrigger.namespaceRules" -}}
{{- $lease := include "outrigger.userFlag" (list . "leader-elect-resource-name") | default (include "outrigger.userFlag" (list . "lease-resource-name")) | default "cluster-autoscaler" -}}
{{- $status := include "outrigger.userFlag" (list . "status-config-map-name") | default "cluster-autoscaler-status" -}}
{{- if include "outrigger.usesPriorities" . }}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [list, watch]
{{- end }}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [{{ quote $status }}, cluster-autoscaler-priority-expander]
  verbs: [get, list, watch]
{{- if not .Values.shadowMode }}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [{{ quote $status }}]
  verbs: [update]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ quote $lease }}]
  verbs: [get, update, watch]
{{- with .Values.rbac.additionalRules }}
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end -}}

{{- if .Values.rbac.create }}
{{- $annotations := include "outrigger.templatedMap" (list . .Values.rbac.annotations) | fromYaml }}
{{- range $kind := .Values.rbac.clusterScoped | ternary (list "ClusterRole" "Role") (list "Role") }}
{{- $metadata := include "outrigger.metadata" (list $ $annotations) | fromYaml }}
{{- $rules := "outrigger.namespaceRules" }}
{{- if eq $kind "ClusterRole" }}
{{- $metadata = omit $metadata "namespace" }}
{{- $rules = "outrigger.clusterRules" }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- include $rules $ | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "outrigger.fullname" $ }}
subjects:
  - kind: ServiceAccount
    name: {{ include "outrigger.serviceAccountName" $ | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
