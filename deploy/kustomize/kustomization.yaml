# Turns Cluster Autoscaler's plain manifest into Outrigger. See docs/migration.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: sidecar.yaml
    target:
      kind: Deployment
      name: cluster-autoscaler
# The manifest's variables (AWS_REGION, keys, HTTPS_PROXY) are meant for whoever calls AWS.
replacements:
  - source:
      kind: Deployment
      name: cluster-autoscaler
      fieldPath: spec.template.spec.containers.[name=cluster-autoscaler].env
    targets:
      - select:
          kind: Deployment
          name: cluster-autoscaler
        fieldPaths:
          - spec.template.spec.initContainers.[name=awsproxy].env
        options:
          create: true
