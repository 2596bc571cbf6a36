{{- include "outrigger.check" . -}}
{{- /* With CA's values file these are CA's objects, which a shadow must not own. */ -}}
{{- if not .Values.shadowMode }}
{{- range .Values.extraObjects }}
---
{{ tpl (kindIs "string" . | ternary . (toYaml .)) $ }}
{{- end }}
{{- end }}
