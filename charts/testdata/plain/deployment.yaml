# Shaped like a hand-written Cluster Autoscaler manifest.
apiVersion: apps/v1
kind: Deployment
metadata: {name: cluster-autoscaler, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: cluster-autoscaler}
  template:
    metadata:
      labels: {app: cluster-autoscaler}
    spec:
      serviceAccountName: cluster-autoscaler
      containers:
        - name: cluster-autoscaler
          image: example.com/cluster-autoscaler:v1.34.0
          command: [./cluster-autoscaler, --cloud-provider=aws]
          args: ["--nodes=0:5:workers"]
          env:
            - {name: AWS_REGION, value: eu-west-1}
