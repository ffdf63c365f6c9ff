apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: karpenter-upcloud
  namespace: karpenter
spec:
  interval: 1h
  releaseName: karpenter-upcloud
  chart:
    spec:
      chart: ./deploy/charts/karpenter-upcloud
      reconcileStrategy: Revision
      sourceRef:
        kind: GitRepository
        name: karpenter-upcloud
  dependsOn:
    - name: karpenter-upcloud-crd
  upgrade:
    remediation:
      retries: 2
  # You supply this ConfigMap, with the cluster's UUID, your image and the name of the token's Secret.
  valuesFrom:
    - kind: ConfigMap
      name: karpenter-upcloud-values
      valuesKey: values.yaml
