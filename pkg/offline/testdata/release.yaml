---
# Source: shop/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: cache
spec:
  ports:
    - port: 6379
---
# Source: shop/templates/empty.yaml
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cache
  namespace: shop
spec:
  replicas: 4
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
    spec:
      containers:
        - name: cache
          image: registry.invalid/cache:1
          resources:
            limits:
              cpu: 1
              memory: 12Gi
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: reindex
  namespace: shop
spec:
  parallelism: 5
  completions: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: reindex
          image: registry.invalid/reindex:1
          resources:
            requests:
              cpu: 0.5
              memory: 64Gi
