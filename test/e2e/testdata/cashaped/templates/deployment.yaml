{{- $name := .Values.fullnameOverride | default (printf "%s-%s" .Release.Name .Values.nameOverride) }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace | toJson }}
{{- $release := dict "app.kubernetes.io/instance" .Release.Name "app.kubernetes.io/name" .Values.nameOverride }}
{{- $selector := merge dict $release .Values.podLabels | toJson }}
apiVersion: apps/v1
kind: Deployment
metadata: {{ $metadata }}
spec:
  replicas: 1
  selector:
    matchLabels: {{ $selector }}
  template:
    metadata:
      labels: {{ $selector }}
    spec:
      serviceAccountName: {{ $name }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      containers:
        - name: {{ .Values.nameOverride }}
          image: {{ .Values.standIn }}
          imagePullPolicy: Never
          command:
            - ./cluster-autoscaler
            - --cloud-provider=aws
            - --namespace={{ .Release.Namespace }}
            - --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/{{ .Values.autoDiscovery.clusterName }}
            - --v=4
          env:
            - {name: AWS_REGION, value: {{ .Values.awsRegion }}}
            {{- range $variable, $value := .Values.extraEnv }}
            - {name: {{ $variable }}, value: {{ quote $value }}}
            {{- end }}
          ports:
            - containerPort: 8085
          livenessProbe:
            httpGet: {path: /health-check, port: 8085}
          volumeMounts: {{ toJson .Values.extraVolumeMounts }}
      volumes: {{ toJson .Values.extraVolumes }}
