apiVersion: v2
name: karpenter-upcloud-crd
description: The CustomResourceDefinitions of Karpenter and of its UpCloud provider
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.30.0-0"
home: https://github.com/karpenterproviderupcloud/karpenter-provider-upcloud
