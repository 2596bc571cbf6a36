apiVersion: v2
name: outrigger
description: A drop-in replacement for the Kubernetes Cluster Autoscaler on AWS
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [autoscaling, aws, eks, cluster-autoscaler]
annotations:
  licenses: Apache-2.0
