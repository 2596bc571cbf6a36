{{- include "outrigger.check" . -}}
{{- if include "outrigger.createsServiceAccount" . -}}
{{- $annotations := include "outrigger.templatedMap" (list . .Values.rbac.serviceAccount.annotations) | fromYaml -}}
{{- $metadata := include "outrigger.metadata" (list . $annotations) | fromYaml -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "outrigger.serviceAccountName" . | set $metadata "name" | toYaml | nindent 2 }}
automountServiceAccountToken: {{ .Values.rbac.serviceAccount.automountServiceAccountToken }}
{{- end }}
