{{- include "outrigger.check" . -}}
{{- $rule := .Values.prometheusRule -}}
{{- /* A shadow acts on nothing, so it must wake nobody. */ -}}
{{- if and $rule.enabled (not .Values.shadowMode) -}}
{{- $fullname := include "outrigger.fullname" . -}}
{{- $rules := tpl (toYaml ($rule.rules | default list)) . | fromYamlArray -}}
{{- if $rule.defaultRules -}}
{{- $scope := $rule.scope | default (printf "job=%q, namespace=%q" $fullname .Release.Namespace) -}}
{{- $rules = concat (.Files.Get "files/alerts.yaml" | replace "$scope" $scope | fromYamlArray) $rules -}}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $fullname }}
  namespace: {{ $rule.namespace | default .Release.Namespace | quote }}
  labels: {{- include "outrigger.labels" (list . $rule.additionalLabels) | nindent 4 }}
spec:
  groups:
    - name: {{ $fullname }}
      {{- with $rule.interval }}
      interval: {{ . }}
      {{- end }}
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}
