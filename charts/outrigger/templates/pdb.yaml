{{- include "outrigger.check" . -}}
{{- $budget := .Values.podDisruptionBudget -}}
{{- if $budget -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "outrigger.metadata" (list . $budget.annotations) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "outrigger.selector" (list . $budget.selector) | nindent 6 }}
  {{- if $budget.minAvailable }}
  minAvailable: {{ $budget.minAvailable }}
  {{- else }}
  maxUnavailable: {{ $budget.maxUnavailable | default 1 }}
  {{- end }}
  {{- if semverCompare ">=1.27-0" (.Values.kubeTargetVersionOverride | default .Capabilities.KubeVersion.Version | toString) }}
  # A pod that AWS refuses stays unready, and must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
{{- end }}
