{{- include "outrigger.check" . -}}
{{- $service := .Values.service -}}
{{- if $service.create -}}
{{- $metadata := include "outrigger.metadata" (list . ($service.annotations | default dict)) | fromYaml -}}
{{- $_ := include "outrigger.labels" (list . $service.labels) | fromYaml | set $metadata "labels" -}}
apiVersion: v1
kind: Service
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  {{- /* Addresses can have one holder, and that is the live release. */}}
  {{- if not .Values.shadowMode }}
  {{- range $field := list "type" "clusterIP" "externalIPs" "loadBalancerIP" "loadBalancerSourceRanges" }}
  {{- with get $service $field }}
  {{- dict $field . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- end }}
  # An unready pod is the one whose metrics and diagnosis are wanted most.
  publishNotReadyAddresses: true
  selector: {{- include "outrigger.selector" (list . $service.selector) | nindent 4 }}
  ports:
    - name: {{ $service.portName }}
      port: {{ $service.servicePort }}
      targetPort: {{ include "outrigger.corePort" . }}
      protocol: TCP
    - name: awsproxy
      port: 8087
      targetPort: proxy-metrics
      protocol: TCP
{{- end }}
