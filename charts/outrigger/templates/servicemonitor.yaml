{{- include "outrigger.check" . -}}
{{- $monitor := .Values.serviceMonitor -}}
{{- if $monitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "outrigger.fullname" . }}
  namespace: {{ $monitor.namespace | default .Release.Namespace | quote }}
  labels: {{- include "outrigger.labels" (list . (include "outrigger.templatedMap" (list . $monitor.selector) | fromYaml)) | nindent 4 }}
  {{- with $monitor.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    matchLabels: {{- include "outrigger.releaseLabels" . | nindent 6 }}
  namespaceSelector:
    matchNames: [{{ .Release.Namespace | quote }}]
  endpoints:
    {{- range $port := list .Values.service.portName "awsproxy" }}
    - port: {{ $port }}
      path: {{ $monitor.path }}
      interval: {{ $monitor.interval }}
      {{- range $field := list "relabelings" "metricRelabelings" }}
      {{- with get $monitor $field }}
      {{ $field }}: {{- tpl (toYaml .) $ | nindent 8 }}
      {{- end }}
      {{- end }}
    {{- end }}
{{- end }}
