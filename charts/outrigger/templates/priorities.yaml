{{- include "outrigger.check" . -}}
{{- /* The name is fixed, so a shadow reads the live release's and makes none. */ -}}
{{- if and .Values.expanderPriorities (include "outrigger.usesPriorities" .) (not .Values.shadowMode) -}}
{{- $metadata := include "outrigger.metadata" (list . .Values.priorityConfigMapAnnotations) | fromYaml -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- set $metadata "name" "cluster-autoscaler-priority-expander" | toYaml | nindent 2 }}
data:
  priorities: |-
    {{- if kindIs "string" .Values.expanderPriorities }}
    {{- nindent 4 .Values.expanderPriorities }}
    {{- else }}
    {{- /* toYaml would quote the keys, and CA reads only integers after a rollback. */}}
    {{- range $priority, $patterns := .Values.expanderPriorities }}
    {{ $priority }}: {{ toJson $patterns }}
    {{- end }}
    {{- end }}
{{- end }}
