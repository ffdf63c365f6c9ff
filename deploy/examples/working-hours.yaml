# Spare room for four CI jobs, from 07:30 to 18:00 on weekdays. It needs the chart value featureGates.CapacityBuffer.
apiVersion: karpenter.k8s.upcloud/v1alpha2
kind: UpCloudNodeClass
metadata:
  name: ci
spec: {}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: ci
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: ci}
      requirements: []
  limits:
    cpu: 32
  disruption:
    consolidateAfter: 0s
    budgets:
      - {nodes: 100%, reasons: [Empty]}
      - {nodes: 10%, reasons: [Underutilized, Drifted]}
---
# The size and the selector of one job. No pod is created from this template.
apiVersion: v1
kind: PodTemplate
metadata:
  name: ci-job
  namespace: default
template:
  spec:
    nodeSelector: {karpenter.sh/nodepool: ci}
    containers:
      - name: job
        image: unused
        resources:
          requests: {cpu: 1500m, memory: 3Gi}
---
# The CronJobs below change replicas. Tell a GitOps tool to ignore that field.
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata:
  name: ci
  namespace: default
spec:
  podTemplateRef: {name: ci-job}
  replicas: 0
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ci-buffer
  namespace: default
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ci-buffer
  namespace: default
rules:
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacitybuffers]
    resourceNames: [ci]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ci-buffer
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ci-buffer}
subjects:
  - {kind: ServiceAccount, name: ci-buffer, namespace: default}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: ci-buffer-on
  namespace: default
spec:
  schedule: 30 7 * * 1-5
  timeZone: Europe/Helsinki
  jobTemplate:
    spec:
      template:
        spec:
          serviceAccountName: ci-buffer
          restartPolicy: OnFailure
          containers:
            - name: kubectl
              # Replace this with an image of yours that has kubectl.
              image: kubectl
              command: [kubectl, patch, capacitybuffer, ci, --type=merge, '--patch={"spec": {"replicas": 4}}']
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: ci-buffer-off
  namespace: default
spec:
  schedule: 0 18 * * 1-5
  timeZone: Europe/Helsinki
  jobTemplate:
    spec:
      template:
        spec:
          serviceAccountName: ci-buffer
          restartPolicy: OnFailure
          containers:
            - name: kubectl
              # Replace this with an image of yours that has kubectl.
              image: kubectl
              command: [kubectl, patch, capacitybuffer, ci, --type=merge, '--patch={"spec": {"replicas": 0}}']
