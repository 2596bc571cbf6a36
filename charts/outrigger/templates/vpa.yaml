{{- include "outrigger.check" . -}}
{{- if .Values.vpa.enabled -}}
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {{- include "outrigger.metadata" (list . dict) | nindent 2 }}
spec:
  targetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "outrigger.fullname" . }}
  updatePolicy:
    updateMode: {{ quote .Values.vpa.updateMode }}
  recommenders:
    - name: {{ quote .Values.vpa.recommender }}
  resourcePolicy:
    containerPolicies:
      {{- merge (dict "containerName" (include "outrigger.name" .)) (.Values.vpa.containerPolicy | default dict) | list | toYaml | nindent 6 }}
      - containerName: awsproxy
        mode: "Off"
{{- end }}
