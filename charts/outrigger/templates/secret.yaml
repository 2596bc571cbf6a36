{{- include "outrigger.check" . -}}
{{- if and .Values.awsAccessKeyID (not .Values.secretKeyRefNameOverride) -}}
apiVersion: v1
kind: Secret
metadata: {{- include "outrigger.metadata" (list . dict) | nindent 2 }}
data:
  AwsAccessKeyId: {{ b64enc .Values.awsAccessKeyID | quote }}
  AwsSecretAccessKey: {{ b64enc .Values.awsSecretAccessKey | quote }}
{{- end }}
