{{- include "outrigger.check" . -}}
{{- if .Values.service.create -}}
{{- $fullname := include "outrigger.fullname" . -}}
{{- $service := printf "http://%s.%s.svc" $fullname .Release.Namespace -}}
{{- /* A pod for each check, because `helm test --logs` cannot choose between containers. */ -}}
{{- range $check, $url := dict "aws-access" (print $service ":8087/readyz") "loop" (print $service ":" .Values.service.servicePort "/health-check") }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $fullname }}-test-{{ $check }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "outrigger.testLabels" $ | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  activeDeadlineSeconds: 120
  {{- include "outrigger.podPlacement" $ | nindent 2 }}
  containers:
    - name: probe
      {{- include "outrigger.image" (list $ "awsproxy" $.Values.awsproxy.image) | nindent 6 }}
      command: [/usr/local/bin/awsproxy, probe, {{ quote $url }}]
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        limits: {memory: 64Mi}
{{- end }}
{{- end }}
