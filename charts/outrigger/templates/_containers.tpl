{{/* Takes (list $ program imageValues). */}}
{{- define "outrigger.image" -}}
{{- $root := index . 0 -}}
{{- $image := index . 2 -}}
{{- $repository := $image.repository | default (printf "%s/%s" (trimSuffix "/" $root.Values.image.registry) (index . 1)) -}}
{{- $tag := $image.tag | default $root.Values.image.tag | default $root.Chart.AppVersion | include "outrigger.scalar" -}}
image: {{ list (print $repository ":" $tag) $image.digest | compact | join "@" | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
{{- with $root.Values.containerSecurityContext }}
securityContext: {{- toYaml . | nindent 2 }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end -}}

{{- define "outrigger.tokenDirectory" -}}
/var/run/secrets/kubernetes.io/serviceaccount
{{- end -}}

{{/*
The plain variables of one container. CA had a single container, so its extraEnv
mixes AWS settings with a few that concern the Kubernetes client or the planner's runtime.
Takes (list $ program).
*/}}
{{- define "outrigger.plainEnv" -}}
{{- $root := index . 0 -}}
{{- $core := deepCopy ($root.Values.autoscaler.extraEnv | default dict) -}}
{{- $proxy := dict -}}
{{- with tpl ($root.Values.awsRegion | default "") $root }}{{ $_ := set $proxy "AWS_REGION" . }}{{ end -}}
{{- range $name, $value := $root.Values.extraEnv -}}
{{- $owner := regexMatch "^(KUBERNETES_.*|GOMEMLIMIT|GOGC|GOMAXPROCS)$" $name | ternary $core $proxy -}}
{{- $_ := set $owner $name $value -}}
{{- end -}}
{{- range $name, $value := eq (index . 1) "autoscaler" | ternary $core $proxy }}
- name: {{ quote $name }}
  value: {{ include "outrigger.scalar" $value | quote }}
{{- end -}}
{{- end -}}

{{- define "outrigger.coreContainer" -}}
- name: {{ include "outrigger.name" . }}
  {{- include "outrigger.image" (list . "autoscaler" .Values.image) | nindent 2 }}
  command: {{- include "outrigger.coreCommand" . | nindent 4 }}
  env:
    - name: POD_NAME
      valueFrom:
        fieldRef:
          fieldPath: metadata.name
    - name: POD_NAMESPACE
      valueFrom:
        fieldRef:
          fieldPath: metadata.namespace
    {{- include "outrigger.plainEnv" (list . "autoscaler") | replace "\n" "\n    " }}
  ports:
    - name: metrics
      containerPort: {{ include "outrigger.corePort" . }}
      protocol: TCP
  livenessProbe:
    httpGet:
      path: /health-check
      port: {{ include "outrigger.corePort" . }}
    timeoutSeconds: 5
    failureThreshold: 6
  {{- /* Not merged with the user's: a default limit could end up below their request. */}}
  resources: {{- .Values.resources | default (fromYaml "{requests: {cpu: 50m, memory: 128Mi}, limits: {memory: 1Gi}}") | toYaml | nindent 4 }}
  volumeMounts:
    - name: outrigger-caller-key
      mountPath: {{ include "outrigger.callerKeyFile" . | dir }}
      readOnly: true
    - name: outrigger-kubernetes-token
      mountPath: {{ include "outrigger.tokenDirectory" . }}
      readOnly: true
    {{- with .Values.autoscaler.extraVolumeMounts }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end -}}

{{- define "outrigger.proxyEnv" -}}
{{- $fullname := include "outrigger.fullname" . -}}
{{- include "outrigger.plainEnv" (list . "awsproxy") }}
{{- $secrets := deepCopy (.Values.extraEnvSecrets | default dict) }}
{{- if and .Values.awsAccessKeyID .Values.awsSecretAccessKey }}
{{- range $name, $key := dict "AWS_ACCESS_KEY_ID" "AwsAccessKeyId" "AWS_SECRET_ACCESS_KEY" "AwsSecretAccessKey" }}
{{- $secrets = merge $secrets (dict $name (dict "name" $.Values.secretKeyRefNameOverride "key" $key)) }}
{{- end }}
{{- end }}
{{- range $kind, $references := dict "configMapKeyRef" .Values.extraEnvConfigMaps "secretKeyRef" $secrets }}
{{- range $name, $reference := $references }}
- name: {{ quote $name }}
  valueFrom:
    {{ $kind }}:
      name: {{ $reference.name | default $fullname | quote }}
      key: {{ quote $reference.key }}
{{- end }}
{{- end }}
{{- end -}}

{{/*
There is no start-up probe: the autoscaler must start, and report, while AWS is out of reach.
Readiness is a command, because the kubelet shows a command's output in the pod's events and
drops an HTTP body.
*/}}
{{- define "outrigger.proxyContainer" -}}
- name: awsproxy
  {{- include "outrigger.image" (list . "awsproxy" .Values.awsproxy.image) | nindent 2 }}
  {{- if .Values.awsproxy.nativeSidecar }}
  restartPolicy: Always
  {{- end }}
  command:
    - /usr/local/bin/awsproxy
    {{- include "outrigger.proxyFlags" . | nindent 4 }}
  {{- with include "outrigger.proxyEnv" . | trim }}
  env: {{- nindent 4 . }}
  {{- end }}
  {{- if or .Values.envFromSecret .Values.envFromConfigMap }}
  envFrom:
    {{- with .Values.envFromSecret }}
    - secretRef:
        name: {{ quote . }}
    {{- end }}
    {{- with .Values.envFromConfigMap }}
    - configMapRef:
        name: {{ quote . }}
    {{- end }}
  {{- end }}
  ports:
    - name: proxy-metrics
      containerPort: 8087
      protocol: TCP
  livenessProbe:
    httpGet:
      path: /healthz
      port: 8087
    timeoutSeconds: 5
    failureThreshold: 6
  readinessProbe:
    exec:
      command: [/usr/local/bin/awsproxy, probe]
    timeoutSeconds: 5
  resources: {{- .Values.awsproxy.resources | default (fromYaml "{requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 128Mi}}") | toYaml | nindent 4 }}
  volumeMounts:
    - name: outrigger-caller-key
      mountPath: {{ include "outrigger.callerKeyFile" . | dir }}
    {{- range $name, $secret := .Values.extraVolumeSecrets }}
    - name: {{ quote $name }}
      mountPath: {{ quote $secret.mountPath }}
      readOnly: true
    {{- end }}
    {{- range .Values.extraVolumeMounts }}
    {{- /* CA's users who turn automounting off mount the token by hand. The autoscaler has its own. */}}
    {{- if ne (clean .mountPath) (include "outrigger.tokenDirectory" $) }}
    {{- list . | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end -}}

{{- define "outrigger.volumes" -}}
- name: outrigger-caller-key
  emptyDir:
    medium: Memory
    sizeLimit: 1Mi
- name: outrigger-kubernetes-token
  projected:
    sources:
      - serviceAccountToken:
          path: token
          expirationSeconds: 3600
      - configMap:
          name: kube-root-ca.crt
          items:
            - key: ca.crt
              path: ca.crt
      - downwardAPI:
          items:
            - path: namespace
              fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
{{- range $name, $secret := .Values.extraVolumeSecrets }}
- name: {{ quote $name }}
  secret:
    secretName: {{ $secret.name | default (include "outrigger.fullname" $) | quote }}
    {{- with $secret.items }}
    items: {{- toYaml . | nindent 6 }}
    {{- end }}
{{- end }}
{{- with .Values.extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{/* The settings that the Deployment's pods and the test pod share. */}}
{{- define "outrigger.podPlacement" -}}
automountServiceAccountToken: false
{{- range $field := list "nodeSelector" "tolerations" "securityContext" }}
{{- with get $.Values $field }}
{{ $field }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end -}}
