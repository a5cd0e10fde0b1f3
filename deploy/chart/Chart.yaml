apiVersion: v2
name: gpulot
description: GPUs for Kubernetes, whole, time-sliced or shared by memory and compute
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
