apiVersion: v2
name: kubenest
description: Turns one pool of machines into many Kubernetes clusters
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.31.0-0"
home: https://github.com/kubenest-io/kubenest
