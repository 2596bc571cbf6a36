{{- include "outrigger.check" . -}}
{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "outrigger.metadata" (list . dict) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "outrigger.deploymentSelector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - {protocol: TCP, port: {{ include "outrigger.corePort" . }}}
        - {protocol: TCP, port: 8087}
      {{- with .Values.networkPolicy.ingressFrom }}
      from:
        {{- toYaml . | nindent 8 }}
        - podSelector:
            matchLabels: {{- include "outrigger.testLabels" $ | nindent 14 }}
      {{- end }}
  egress:
    {{- with .Values.networkPolicy.egress }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    # DNS, the API server and AWS.
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
        - {protocol: TCP, port: 443}
        - {protocol: TCP, port: 6443}
    # Instance metadata and the Pod Identity agent.
    - to:
        - ipBlock: {cidr: 169.254.169.254/32}
        - ipBlock: {cidr: 169.254.170.23/32}
        - ipBlock: {cidr: "fd00:ec2::254/128"}
        - ipBlock: {cidr: "fd00:ec2::23/128"}
      ports:
        - {protocol: TCP, port: 80}
    {{- end }}
{{- end }}
