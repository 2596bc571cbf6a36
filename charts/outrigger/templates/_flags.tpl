{{/* Turns a map into a YAML list of flags, by the rules of CA's extraArgs. */}}
{{- define "outrigger.flags" -}}
{{- range $key, $value := . }}
{{- $flag := printf "--%s" (splitList "_" $key | first) }}
- {{ kindIs "invalid" $value | ternary $flag (printf "%s=%s" $flag (include "outrigger.scalar" $value)) | quote }}
{{- end }}
{{- end -}}

{{/* The value that the user gave a flag of the autoscaler, if any. Takes (list $ name). */}}
{{- define "outrigger.userFlag" -}}
{{- $values := (index . 0).Values -}}
{{- $flag := printf "--%s" (index . 1) -}}
{{- $found := "" -}}
{{- $previous := "" -}}
{{- range concat (include "outrigger.flags" $values.extraArgs | fromYamlArray) ($values.customArgs | default list) | toStrings -}}
{{- if hasPrefix (print $flag "=") . }}{{ $found = trimPrefix (print $flag "=") . }}{{ else if eq $previous $flag }}{{ $found = . }}{{ end -}}
{{- $previous = . -}}
{{- end -}}
{{- $found -}}
{{- end -}}

{{- define "outrigger.corePort" -}}
{{- include "outrigger.userFlag" (list . "address") | default ":8085" | splitList ":" | last -}}
{{- end -}}

{{- define "outrigger.callerKeyFile" -}}
/var/run/outrigger/caller-key
{{- end -}}

{{- define "outrigger.coreCommand" -}}
- /usr/local/bin/autoscaler
- --cloud-provider=aws
- --namespace={{ .Release.Namespace }}
- --caller-key-file={{ include "outrigger.callerKeyFile" . }}
{{- range .Values.autoscalingGroups }}
- {{ printf "--nodes=%s:%s:%s" (include "outrigger.scalar" .minSize) (include "outrigger.scalar" .maxSize) (toString .name) | quote }}
{{- end }}
{{- if .Values.autoDiscovery.clusterName }}
- {{ printf "--node-group-auto-discovery=asg:tag=%s" (tpl (join "," .Values.autoDiscovery.tags) .) | quote }}
{{- end }}
{{- include "outrigger.flags" (omit (.Values.extraArgs | default dict) "cloud-config") }}
{{- range .Values.customArgs }}
- {{ quote . }}
{{- end }}
{{- if .Values.shadowMode }}
{{- /* Last, because the last value of a flag wins. */}}
- --dry-run
{{- end }}
{{- end -}}

{{/*
Pinning makes a pod that the IRSA webhook missed say so, instead of using the node's role. Static
keys outrank a role, as they do in CA.
*/}}
{{- define "outrigger.credentialsSource" -}}
{{- $annotations := include "outrigger.templatedMap" (list . .Values.rbac.serviceAccount.annotations) | fromYaml -}}
{{- if .Values.awsproxy.credentialsSource -}}
{{- .Values.awsproxy.credentialsSource -}}
{{- else if and (get $annotations "eks.amazonaws.com/role-arn") (not .Values.awsAccessKeyID) -}}
{{- /* With an association as well, the webhook injects Pod Identity instead. */ -}}
irsa,pod-identity
{{- end -}}
{{- end -}}

{{- define "outrigger.proxyFlags" -}}
- --caller-key-file={{ include "outrigger.callerKeyFile" . }}
{{- with include "outrigger.credentialsSource" . }}
- --credentials-source={{ . }}
{{- end }}
{{- with include "outrigger.userFlag" (list . "cloud-config") | default .Values.cloudConfigPath }}
- {{ printf "--cloud-config=%s" . | quote }}
{{- end }}
{{- include "outrigger.flags" .Values.awsproxy.extraArgs }}
{{- if .Values.shadowMode }}
- --read-only
{{- end }}
{{- end -}}

{{- define "outrigger.usesPriorities" -}}
{{- if include "outrigger.userFlag" (list . "expander") | nospace | splitList "," | has "priority" }}true{{ end -}}
{{- end -}}
