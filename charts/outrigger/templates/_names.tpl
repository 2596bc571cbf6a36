{{/*
Names, labels and selectors. Outside shadow mode they equal those of Cluster Autoscaler's chart: a
Deployment's selector is immutable, and an IAM role trusts one service account name. In shadow mode
they differ from CA's whatever the values say, since both releases may share one values file.
*/}}

{{- define "outrigger.name" -}}
{{- if .Values.shadowMode -}}
outrigger-shadow
{{- else -}}
{{- .Values.nameOverride | default "aws-cluster-autoscaler" | trunc 63 | trimSuffix "-" -}}
{{- end -}}
{{- end -}}

{{- define "outrigger.fullname" -}}
{{- $name := include "outrigger.name" . -}}
{{- $full := eq $name .Release.Name | ternary $name (printf "%s-%s" .Release.Name $name) -}}
{{- if not .Values.shadowMode -}}
{{- $full = .Values.fullnameOverride | default $full -}}
{{- end -}}
{{- $full | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "outrigger.createsServiceAccount" -}}
{{- $account := .Values.rbac.serviceAccount -}}
{{- if and .Values.rbac.create $account.create (not (and .Values.shadowMode $account.name)) }}true{{ end -}}
{{- end -}}

{{- define "outrigger.serviceAccountName" -}}
{{- $account := .Values.rbac.serviceAccount -}}
{{- $account.name | default ($account.create | ternary (include "outrigger.fullname" .) "default") -}}
{{- end -}}

{{- define "outrigger.releaseLabels" -}}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/name: {{ include "outrigger.name" . | quote }}
{{- end -}}

{{/* Takes (list $ extraLabels). */}}
{{- define "outrigger.labels" -}}
{{- $root := index . 0 -}}
{{- $own := dict "app.kubernetes.io/managed-by" $root.Release.Service "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_") -}}
{{- $release := include "outrigger.releaseLabels" $root | fromYaml -}}
{{- mergeOverwrite $own ($root.Values.additionalLabels | default dict) $release (index . 1 | default dict) | toYaml -}}
{{- end -}}

{{/* The metadata of an object in the release's namespace. Takes (list $ annotations). */}}
{{- define "outrigger.metadata" -}}
{{- $root := index . 0 -}}
name: {{ include "outrigger.fullname" $root }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{- include "outrigger.labels" (list $root dict) | nindent 2 }}
{{- with index . 1 }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* Takes (list $ override). */}}
{{- define "outrigger.selector" -}}
{{- $root := index . 0 -}}
{{- if and (index . 1) (not $root.Values.shadowMode) -}}
{{- toYaml (index . 1) -}}
{{- else -}}
{{- include "outrigger.releaseLabels" $root -}}
{{- end -}}
{{- end -}}

{{- define "outrigger.deploymentSelector" -}}
{{- $withPodLabels := mergeOverwrite (include "outrigger.releaseLabels" . | fromYaml) (.Values.podLabels | default dict) -}}
{{- include "outrigger.selector" (list . (.Values.deployment.selector | default $withPodLabels)) -}}
{{- end -}}

{{/* A shadow pod drops every label by which CA's Deployment, Service or budget could select it. */}}
{{- define "outrigger.podLabels" -}}
{{- $release := include "outrigger.releaseLabels" . | fromYaml -}}
{{- $labels := mergeOverwrite dict (.Values.additionalLabels | default dict) (.Values.podLabels | default dict) -}}
{{- if .Values.shadowMode -}}
{{- range list $release .Values.deployment.selector .Values.service.selector (.Values.podDisruptionBudget).selector -}}
{{- range keys (. | default dict) }}{{ $labels = omit $labels . }}{{ end -}}
{{- end -}}
{{- end -}}
{{- mergeOverwrite $release $labels | toYaml -}}
{{- end -}}

{{/* Renders each key and value of a map as a template. Takes (list $ map). */}}
{{- define "outrigger.templatedMap" -}}
{{- $root := index . 0 -}}
{{- range $key, $value := index . 1 }}
{{ tpl $key $root | quote }}: {{ tpl (include "outrigger.scalar" $value) $root | quote }}
{{- end -}}
{{- end -}}

{{/* Helm reads numbers as floats, and would print 6400000 as 6.4e+06. */}}
{{- define "outrigger.scalar" -}}
{{- if kindIs "float64" . }}{{ toJson . }}{{ else if not (kindIs "invalid" .) }}{{ . }}{{ end -}}
{{- end -}}

{{/* Not the release labels: the Service and the budget must not select the test pod. */}}
{{- define "outrigger.testLabels" -}}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/name: outrigger-test
{{- end -}}
