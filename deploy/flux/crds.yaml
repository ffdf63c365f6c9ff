apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: karpenter-upcloud-crd
  namespace: karpenter
spec:
  interval: 1h
  releaseName: karpenter-upcloud-crd
  chart:
    spec:
      chart: ./deploy/charts/karpenter-upcloud-crd
      reconcileStrategy: Revision
      sourceRef:
        kind: GitRepository
        name: karpenter-upcloud
  values:
    keep: true
