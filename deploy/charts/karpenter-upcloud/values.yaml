# docs/values.md describes every value.

config:
  # Required. `upctl kubernetes list` shows it.
  clusterUUID: ""
  # Required: one of token and existingSecret.
  auth:
    token: ""
    existingSecret: ""
    tokenKey: token
  # Pins the boot template. When empty, nodes follow the cluster's version.
  templateUUID: ""
  joinMethod: auto
  repairToleration: 30m
  orphanGrace: 5m
  billingPeriod: 1h
  nodeclaimTTL:
    enabled: false
    ttl: 50m
  # Quota reserved for other uses of the account, such as cores=4,memory=8192,public_ipv4=1.
  quotaReserve: ""
  # The most that the cluster's servers may be billed per hour, in the account's currency, such as "2.50". No limit when empty.
  spendLimit: ""
  apiURL: ""

# The API server address that nodes join. Discovered when empty.
clusterEndpoint: ""
logLevel: info
featureGates:
  NodeRepair: true
  StaticCapacity: true
  NodeOverlay: false
  SpotToSpotConsolidation: false
  CapacityBuffer: false
  TerminateFirstDrift: false
  TerminateFirstRepair: false
# Karpenter core's --scheduler-config, for a cluster whose scheduler has default topology spread constraints.
schedulerConfig: {}
otlp:
  endpoint: ""
# An entry here replaces the chart's variable of the same name.
env: []
# Appended to env. The upcloud-tools chart uses this name.
extraEnv: []
# A ConfigMap in the release's namespace. The controller also trusts the PEM certificates in it, such as a proxy's CA.
trustedCAConfigMap: ""

# No image is published: build and push your own.
image:
  repository: karpenter-upcloud
  # The chart's appVersion when empty.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Neither Helm nor Argo CD deletes the NodeClass or the NodePool, because deleting a NodePool removes its nodes.
nodeClass:
  enabled: false
  name: default
  annotations: {}
  zone: ""
  plan: ""
  serverGroupUUID: ""
  storage: {}
  # Any other fields of the NodeClass's spec.
  spec: {}

nodePool:
  enabled: false
  # "default" when empty.
  name: ""
  # Every plan without a GPU when empty.
  instanceTypes: []
  # nodeClass.name when empty.
  nodeClassName: ""
  # Such as [STARTER].
  excludeFamilies: []
  requirements: []
  annotations: {}
  # Labels and taints of the nodes. Changing either replaces the nodes.
  labels: {}
  taints: []
  # The longest that a node's drain may take, such as 1h. No limit when empty. Changing it replaces the nodes.
  terminationGracePeriod: ""
  limits:
    cpu: 32
    memory: 128Gi
  expireAfter: 720h
  disruption:
    consolidationPolicy: WhenEmptyOrUnderutilized
    consolidateAfter: 0s
    # Removing an empty node evicts no pod, and one that waits for its turn may be billed for another hour.
    # A budget limits repair only if its reasons include Unhealthy.
    budgets:
      - {nodes: 100%, reasons: [Empty]}
      - {nodes: 10%, reasons: [Underutilized, Drifted]}

replicas: 2
revisionHistoryLimit: 10
resources:
  requests:
    cpu: 200m
    memory: 256Mi
  limits:
    memory: 1Gi
priorityClassName: system-cluster-critical
dnsPolicy: ClusterFirst
# The controller takes at most 40 s to stop.
terminationGracePeriodSeconds: 45
podLabels: {}
podAnnotations: {}

nodeSelector:
  kubernetes.io/os: linux
tolerations: []
# Keeps the controller off the nodes that it manages. If its own node failed, it could not replace that node.
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - key: karpenter.sh/nodepool
              operator: DoesNotExist
# Unlike anti-affinity, this still runs both replicas where there is only one node.
# A constraint with no labelSelector gets the controller's.
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: DoNotSchedule
    nodeTaintsPolicy: Honor
    matchLabelKeys: [pod-template-hash]

# If neither value is set, maxUnavailable is 1.
podDisruptionBudget:
  enabled: true
  maxUnavailable: null
  minAvailable: null

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

livenessProbe:
  httpGet:
    path: /healthz
    port: health
  initialDelaySeconds: 30
  timeoutSeconds: 10
readinessProbe:
  httpGet:
    path: /readyz
    port: health
  timeoutSeconds: 10

serviceAccount:
  create: true
  name: ""
  annotations: {}
# Lets the controller add a toleration to pending pods, so that each lands on the node that was launched for it.
# It also lets the controller take a running pod out of its ReplicaSet, so that its successor starts before it stops.
# Without this, a batch of pods of different sizes gets Karpenter's stock packing, and a node with a Deployment's last pods stays.
podPlacement:
  enabled: true
# Lets the controller create and delete only its own bootstrap token Secrets, and make only those two changes to pods.
admissionPolicy:
  enabled: true
# Blocks `helm uninstall` while NodeClaims exist.
uninstallCheck:
  enabled: true
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# Limits who can connect to the controller's metrics port.
networkPolicy:
  enabled: false
  # NetworkPolicy peers, such as [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}].
  metricsFrom: []

nameOverride: ""
fullnameOverride: ""
commonLabels: {}
# Additional manifests. This is the only value that is rendered as a template.
extraObjects: []
