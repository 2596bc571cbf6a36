# No Cluster Autoscaler image is at hand, so Outrigger's core stands in: with no sidecar it stays up
# and scales nothing, which leaves no doubt about who acted after an upgrade.
standIn: localhost/outrigger/autoscaler:latest
nameOverride: aws-cluster-autoscaler
podLabels: {}
