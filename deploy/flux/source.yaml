# No chart is published, so Flux builds both from the repository.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: karpenter-upcloud
  namespace: karpenter
spec:
  interval: 1h
  url: https://github.com/karpenterproviderupcloud/karpenter-provider-upcloud
  ref:
    branch: main
    # Add `commit`, with the full hash of the commit that you built your image from.
  ignore: |
    /*
    !/deploy/
    /deploy/*
    !/deploy/charts/
