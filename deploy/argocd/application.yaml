# One Application holds both charts. Within one sync, Argo CD applies the CRDs before the NodeClass and the NodePool.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: karpenter-upcloud
  namespace: argocd
  # Deleting the Application runs the chart's uninstall check, and then deletes the controller.
  # Argo CD before 3.3 skips the check. There, remove this finalizer, so that the controller stays.
  finalizers:
    - resources-finalizer.argocd.argoproj.io
spec:
  project: default
  destination:
    server: https://kubernetes.default.svc
    namespace: karpenter
  # No chart is published, so Argo CD renders both from the repository.
  # Set both targetRevisions to the commit that you built your image from.
  sources:
    - repoURL: https://github.com/karpenterproviderupcloud/karpenter-provider-upcloud
      targetRevision: main
      path: deploy/charts/karpenter-upcloud-crd
      helm:
        releaseName: karpenter-upcloud-crd
    - repoURL: https://github.com/karpenterproviderupcloud/karpenter-provider-upcloud
      targetRevision: main
      path: deploy/charts/karpenter-upcloud
      helm:
        releaseName: karpenter-upcloud
        # Fill in the empty values. The sync fails until you do.
        valuesObject:
          image:
            repository: ""
            tag: ""
          config:
            clusterUUID: ""
            auth:
              existingSecret: upcloud-token
          nodeClass:
            enabled: true
          nodePool:
            enabled: true
  syncPolicy:
    automated:
      # The charts mark the CRDs, the NodeClass and the NodePool so that they are never pruned.
      prune: true
      selfHeal: true
    syncOptions:
      - ServerSideApply=true
      - CreateNamespace=true
    managedNamespaceMetadata:
      labels:
        pod-security.kubernetes.io/enforce: restricted
