{{- include "outrigger.check" . -}}
{{- $core := include "outrigger.name" . -}}
{{- $annotations := mergeOverwrite (dict "kubectl.kubernetes.io/default-container" $core) (.Values.podAnnotations | default dict) -}}
{{- /* EKS injects IRSA and Pod Identity credentials into every container that is not listed here. */ -}}
{{- $skip := "eks.amazonaws.com/skip-containers" -}}
{{- $_ := append (get $annotations $skip | nospace | splitList ",") $core | compact | uniq | join "," | set $annotations $skip -}}
{{- if and .Values.awsAccessKeyID (not .Values.secretKeyRefNameOverride) -}}
{{- /* A new key must reach the pod, and variables are read only at its start. */ -}}
{{- $_ := sha256sum .Values.awsAccessKeyID | set $annotations "checksum/aws-access-key-id" -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "outrigger.metadata" (list . .Values.deployment.annotations) | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  revisionHistoryLimit: {{ .Values.revisionHistoryLimit }}
  selector:
    matchLabels: {{- include "outrigger.deploymentSelector" . | nindent 6 }}
  {{- if .Values.updateStrategy }}
  strategy: {{- toYaml .Values.updateStrategy | nindent 4 }}
  {{- else if .Values.hostNetwork }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  {{- end }}
  template:
    metadata:
      labels: {{- include "outrigger.podLabels" . | nindent 8 }}
      annotations: {{- toYaml $annotations | nindent 8 }}
    spec:
      serviceAccountName: {{ include "outrigger.serviceAccountName" . | quote }}
      {{- include "outrigger.podPlacement" . | nindent 6 }}
      {{- range $field := list "priorityClassName" "hostNetwork" "dnsPolicy" "dnsConfig" "topologySpreadConstraints" "affinity" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "outrigger.deploymentSelector" . | nindent 20 }}
      {{- end }}
      {{- if or .Values.initContainers .Values.awsproxy.nativeSidecar }}
      initContainers:
        {{- with .Values.initContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- if .Values.awsproxy.nativeSidecar }}
        {{- include "outrigger.proxyContainer" . | nindent 8 }}
        {{- end }}
      {{- end }}
      containers:
        {{- include "outrigger.coreContainer" . | nindent 8 }}
        {{- if not .Values.awsproxy.nativeSidecar }}
        {{- include "outrigger.proxyContainer" . | nindent 8 }}
        {{- end }}
      volumes: {{- include "outrigger.volumes" . | nindent 8 }}
