apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-03-01T09:35:00Z"
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-1
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: m5.large
      topology.kubernetes.io/zone: us-east-1a
    name: node-1
    uid: node-1
  spec:
    providerID: aws:///us-east-1a/i-01
  status:
    allocatable: {cpu: 1930m, memory: 7100Mi, pods: "29"}
    capacity: {cpu: "2", memory: 7800Mi, pods: "29"}
    conditions:
    - {lastTransitionTime: "2026-03-01T09:36:00Z", status: "True", type: Ready}
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-03-01T09:35:00Z"
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-2
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: m5.large
      topology.kubernetes.io/zone: us-east-1a
    name: node-2
    uid: node-2
  spec:
    providerID: aws:///us-east-1a/i-02
  status:
    allocatable: {cpu: 1930m, memory: 7100Mi, pods: "29"}
    capacity: {cpu: "2", memory: 7800Mi, pods: "29"}
    conditions:
    - {lastTransitionTime: "2026-03-01T09:36:00Z", status: "True", type: Ready}
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-03-01T09:35:00Z"
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-3
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: m5.large
      topology.kubernetes.io/zone: us-east-1a
    name: node-3
    uid: node-3
  spec:
    providerID: aws:///us-east-1a/i-03
  status:
    allocatable: {cpu: 1930m, memory: 7100Mi, pods: "29"}
    capacity: {cpu: "2", memory: 7800Mi, pods: "29"}
    conditions:
    - {lastTransitionTime: "2026-03-01T09:36:00Z", status: "True", type: Ready}
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-03-02T10:00:00Z"
    name: web-5d8f7-a
    namespace: shop
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: web-5d8f7, uid: web-5d8f7}
    uid: web-5d8f7-a
  spec:
    containers:
    - env:
      - {name: PASSWORD, value: correct-horse}
      image: registry.invalid/shop:1
      name: app
      resources:
        requests: {cpu: 1200m, memory: 1Gi}
    nodeName: node-1
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-03-02T10:00:00Z"
    name: web-5d8f7-b
    namespace: shop
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: web-5d8f7, uid: web-5d8f7}
    uid: web-5d8f7-b
  spec:
    containers:
    - env:
      - {name: PASSWORD, value: correct-horse}
      image: registry.invalid/shop:1
      name: app
      resources:
        requests: {cpu: 1200m, memory: 1Gi}
    nodeName: node-2
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-03-02T10:00:00Z"
    name: mail-77c4d-a
    namespace: shop
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: mail-77c4d, uid: mail-77c4d}
    uid: mail-77c4d-a
  spec:
    containers:
    - env:
      - {name: PASSWORD, value: correct-horse}
      image: registry.invalid/shop:1
      name: app
      resources:
        requests: {cpu: 100m, memory: 1Gi}
    nodeName: node-3
  status:
    phase: Running
kind: List
metadata:
  resourceVersion: ""
