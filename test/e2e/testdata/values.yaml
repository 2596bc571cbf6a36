# Values for one release, as a Go template. No EKS webhook runs here, so they spell out what it injects.
autoDiscovery:
  clusterName: {{ .Name }}
awsRegion: {{ .Region }}
image:
  tag: latest
  pullPolicy: Never
nodeSelector:
  kubernetes.io/hostname: {{ .Node }}
extraArgs:
  scale-down-unneeded-time: 3s
  scale-down-delay-after-add: 0s
  node-delete-delay-after-taint: 1s
extraEnv:
  AWS_ENDPOINT_URL: {{ .AWS }}
  AWS_EC2_METADATA_SERVICE_ENDPOINT: {{ .AWS }}
  AWS_ROLE_ARN: {{ .Role }}
  AWS_WEB_IDENTITY_TOKEN_FILE: /var/run/secrets/eks.amazonaws.com/serviceaccount/token
extraVolumes:
  - name: aws-iam-token
    projected:
      sources:
        - serviceAccountToken: {audience: sts.amazonaws.com, path: token}
extraVolumeMounts:
  - {name: aws-iam-token, mountPath: /var/run/secrets/eks.amazonaws.com/serviceaccount, readOnly: true}
rbac:
  serviceAccount:
    annotations:
      eks.amazonaws.com/role-arn: {{ .Role }}
# 100m and 300Mi for the whole pod.
resources:
  limits: {cpu: 50m, memory: 236Mi}
awsproxy:
  resources:
    limits: {cpu: 50m, memory: 64Mi}
