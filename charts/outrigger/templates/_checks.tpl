{{/*
Stops on values that cannot work. Helm renders templates in no useful order, so each one calls this
first, and the user sees the cause instead of a nil pointer somewhere else.
*/}}
{{- define "outrigger.check" -}}
{{- with include "outrigger.mistake" . | trim }}{{ fail (print "\n\n" (replace "\n" " " .)) }}{{ end -}}
{{- end -}}

{{- define "outrigger.mistake" -}}
{{- $values := .Values -}}
{{- $kubernetes := $values.kubeTargetVersionOverride | default .Capabilities.KubeVersion.Version | toString -}}
{{- $budget := $values.podDisruptionBudget | default dict -}}
{{- $tag := $values.image.tag | default "" | toString -}}
{{- $pod := $values.securityContext | default dict -}}
{{- $nearShadowMode := "" -}}
{{- range without (keys $values | sortAlpha) "shadowMode" }}{{ if regexMatch "(?i)shadow|dry.?run" . }}{{ $nearShadowMode = . }}{{ end }}{{ end -}}

{{- if not (and $values.awsproxy $values.autoscaler $values.networkPolicy $values.grafanaDashboard) }}
This chart's default values are missing, which is what --reuse-values does to a Cluster Autoscaler
release. Use --reset-then-reuse-values, or pass your values file with -f.

{{- else if $nearShadowMode }}
There is no value {{ quote $nearShadowMode }}, and ignoring it would install a live autoscaler. Use
shadowMode=true.

{{- else if ne $values.cloudProvider "aws" }}
cloudProvider is {{ quote $values.cloudProvider }}, but Outrigger scales only AWS Auto Scaling groups.
Keep Cluster Autoscaler for this cluster.

{{- else if not (or $values.autoDiscovery.clusterName $values.autoscalingGroups (include "outrigger.userFlag" (list . "nodes")) (include "outrigger.userFlag" (list . "node-group-auto-discovery"))) }}
No groups to manage: set autoDiscovery.clusterName, or list them in autoscalingGroups. If you are
upgrading a release and meant to keep its values, add --reset-then-reuse-values.

{{- else if and $values.autoDiscovery.clusterName (not $values.autoDiscovery.tags) }}
autoDiscovery.tags is empty, so it names no groups. Remove it to get the two usual tags.

{{- else if contains "cluster-autoscaler" (base ($values.image.repository | default "")) }}
image.repository is {{ quote $values.image.repository }}, a Cluster Autoscaler image. Remove
image.repository and image.tag from your values (or pass --set image.repository=,image.tag=), and set
image.registry to where you pushed Outrigger's images.

{{- else if regexMatch "^v?1\\.[1-9][0-9]([.@-]|$)" $tag }}
image.tag is {{ quote $tag }}, a Cluster Autoscaler version. One Outrigger release serves every
Kubernetes version: remove image.tag from your values (or pass --set image.tag=).

{{- else if and $values.awsproxy.nativeSidecar (semverCompare "<1.29-0" $kubernetes) }}
Kubernetes {{ $kubernetes }} does not run native sidecars. Set awsproxy.nativeSidecar=false.

{{- else if ne (empty $values.awsAccessKeyID) (empty $values.awsSecretAccessKey) }}
Only one of awsAccessKeyID and awsSecretAccessKey is set. Set both, or neither to use a role.

{{- else if and $budget.minAvailable $budget.maxUnavailable }}
podDisruptionBudget has both minAvailable and maxUnavailable. To use minAvailable, set
podDisruptionBudget.maxUnavailable to null.

{{- else if and (include "outrigger.userFlag" (list . "kubeconfig")) (not $values.autoscaler.extraVolumeMounts) }}
--kubeconfig names a file that the autoscaler cannot see, because extraVolumeMounts go to awsproxy.
Move that mount to autoscaler.extraVolumeMounts.

{{- else if and $pod.runAsNonRoot (eq (toString $pod.runAsUser) "0") }}
securityContext.runAsUser is 0, but runAsNonRoot is on by default. Outrigger does not need root:
remove runAsUser.

{{- else if and $values.serviceMonitor.enabled (not $values.service.create) }}
serviceMonitor.enabled needs a Service to select. Set service.create=true.

{{- else }}
{{- range $values.autoscalingGroups }}
{{- if gt (int .minSize) (int .maxSize) }}
autoscalingGroups: {{ quote .name }} has minSize {{ .minSize }}, above its maxSize {{ .maxSize }}.
{{- end }}
{{- end }}
{{- end }}
{{- end -}}
