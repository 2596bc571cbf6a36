resources: [deployment.yaml]
components: [../../../deploy/kustomize]
images:
  - {name: localhost/outrigger/autoscaler, newName: r.example.com/autoscaler}
  - {name: localhost/outrigger/awsproxy, newName: r.example.com/awsproxy}
