# The command and arguments stay as they are: the image answers to ./cluster-autoscaler, and both
# programs look for the caller key in /var/run/outrigger.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cluster-autoscaler
spec:
  template:
    metadata:
      annotations:
        eks.amazonaws.com/skip-containers: cluster-autoscaler
        kubectl.kubernetes.io/default-container: cluster-autoscaler
    spec:
      automountServiceAccountToken: false
      securityContext:
        # Lets the containers share the caller key even if they run as different users.
        fsGroup: 65534
      initContainers:
        - name: awsproxy
          image: localhost/outrigger/awsproxy:0.1.0
          restartPolicy: Always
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
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: outrigger-caller-key
              mountPath: /var/run/outrigger
      containers:
        - name: cluster-autoscaler
          image: localhost/outrigger/autoscaler:0.1.0
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          volumeMounts:
            - name: outrigger-caller-key
              mountPath: /var/run/outrigger
              readOnly: true
            - name: outrigger-kubernetes-token
              mountPath: /var/run/secrets/kubernetes.io/serviceaccount
              readOnly: true
      volumes:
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
