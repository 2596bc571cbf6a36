apiVersion: v2
name: cluster-autoscaler
description: Makes a release with the names, selector and command that Cluster Autoscaler's chart gives one
version: 9.0.0
