{{- $name := .Values.fullnameOverride | default (printf "%s-%s" .Release.Name .Values.nameOverride) }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace | toJson }}
{{- $release := dict "app.kubernetes.io/instance" .Release.Name "app.kubernetes.io/name" .Values.nameOverride }}
apiVersion: v1
kind: ServiceAccount
metadata: {{ $metadata }}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ $metadata }}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace }}}
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {{ $metadata }}
spec:
  selector: {{ toJson $release }}
  ports:
    - {name: http, port: 8085, targetPort: 8085, protocol: TCP}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{ $metadata }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ toJson $release }}
