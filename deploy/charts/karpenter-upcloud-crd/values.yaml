# Keep the CRDs on uninstall. Deleting them deletes every pool and claim.
keep: true
# CRDs that something else manages, such as capacitybuffers.autoscaling.x-k8s.io.
exclude: []
commonLabels: {}
commonAnnotations: {}
