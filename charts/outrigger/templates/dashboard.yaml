{{- include "outrigger.check" . -}}
{{- $dashboard := .Values.grafanaDashboard -}}
{{- if $dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "outrigger.fullname" . }}-dashboard
  namespace: {{ $dashboard.namespace | default .Release.Namespace | quote }}
  labels: {{- include "outrigger.labels" (list . (include "outrigger.templatedMap" (list . $dashboard.labels) | fromYaml)) | nindent 4 }}
  {{- with $dashboard.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  outrigger.json: {{ .Files.Get "files/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
