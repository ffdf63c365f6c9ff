package v1alpha2

// Labels on every node, which NodePools and pods may select on.
const (
	LabelFamily = Group + "/instance-family"
	LabelCPU    = Group + "/instance-cpu"
	// LabelMemory is in MiB.
	LabelMemory = Group + "/instance-memory"
	// LabelStorageSize is the bundled disk in GB, and 0 on plans that have none.
	LabelStorageSize = Group + "/instance-storage-size"
	// LabelGPUCount and LabelGPUModel are on GPU plans only.
	LabelGPUCount = Group + "/instance-gpu-count"
	LabelGPUModel = Group + "/instance-gpu-model"
	// LabelValueForMoney is ValueBest or ValueOther, based on the prices at launch.
	LabelValueForMoney = Group + "/instance-value"
	// LabelNodeClass is set by Karpenter core.
	LabelNodeClass = Group + "/upcloudnodeclass"
)

// The values of LabelValueForMoney.
const (
	ValueBest  = "best"
	ValueOther = "other"
)

// Annotations that users put on NodePools.
const (
	// AnnotationPaidHour, set to "false", lets Karpenter remove the NodePool's nodes as soon as they are not needed.
	AnnotationPaidHour = Group + "/paid-hour"
	// AnnotationPackForPrice, set to "false", gives the NodePool stock Karpenter's packing in place of the cheapest.
	AnnotationPackForPrice = Group + "/pack-for-price"
	// AnnotationRebalance is "true" to rebalance all the NodePool's nodes, and "false" to rebalance none.
	// Without it, the nodes of older versions and of other providers are left out.
	AnnotationRebalance = Group + "/rebalance"
	// AnnotationProtectWorkloads, set to "false", lets Karpenter evict from the NodePool's nodes whatever stock Karpenter would.
	AnnotationProtectWorkloads = Group + "/protect-workloads"
	// AnnotationSpendLimit is the most that the NodePool's servers may be billed per hour, in whole currency units.
	AnnotationSpendLimit = Group + "/spend-limit"
)

// TaintDecommissioning marks a node whose lifetime timer has expired.
const TaintDecommissioning = Group + "/decommissioning"

// Cluster Autoscaler's annotations, which users put on pods and on Nodes.
const (
	AnnotationSafeToEvict       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	AnnotationScaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

// The marks of a Node that is about to leave. They are stored in users' clusters, so they never change.
const (
	// TaintLeaving has the effect PreferNoSchedule.
	TaintLeaving = Group + "/leaving"
	// LabelCordonedForJobs is on a drifted Node that we have cordoned while it waits for its pods to end.
	LabelCordonedForJobs = Group + "/cordoned-for-jobs"
	// AnnotationFirstCordonedAt is in RFC 3339. It stays for as long as the Node has drifted.
	AnnotationFirstCordonedAt = Group + "/first-cordoned-at"
)

// TaintSteering begins the keys of the soft taints that steer new pods to other nodes. A number from 1 to 3 follows.
const TaintSteering = Group + "/steering-"

// The marks of a reserved node. They are stored in users' clusters, so they never change.
const (
	// ReservationKey names the label of a reserved NodeClaim and of its Node, and the Node's taint. All three have the same value.
	// The Node loses its label when the reservation ends. The NodeClaim keeps it.
	// An expensive Node may have the taint alone, with the name of its plan as the value.
	ReservationKey = Group + "/reservation"
	// LabelCordonedForDaemonSets is on a reserved Node that is cordoned in place of its taint, so that DaemonSets can start their pods.
	LabelCordonedForDaemonSets = Group + "/cordoned-for-daemonsets"
)

// LabelBootFirewall is on a Node whose user data closes its public ports until UpCloud's firewall does. The node sets it to
// BootFirewallOn or BootFirewallFailed, and opens its ports when the controller sets it to BootFirewallOff. Running nodes read it, so it never changes.
const (
	LabelBootFirewall  = Group + "/boot-firewall"
	BootFirewallOn     = "on"
	BootFirewallFailed = "failed"
	BootFirewallOff    = "off"
)

// AnnotationUserDataFailureReported keeps a failed script from being reported again at each change of its Node.
const AnnotationUserDataFailureReported = Group + "/user-data-failure-reported"

// The marks of a pod that waits for its successor. They are stored in users' clusters, so they never change.
const (
	// LabelReleasedHash has the value of the label pod-template-hash, which it replaces.
	LabelReleasedHash = Group + "/released-pod-template-hash"
	// AnnotationReleasedAt is in RFC 3339.
	AnnotationReleasedAt = Group + "/released-at"
)

// Annotations on NodeClaims. They are stored in users' clusters, so their formats never change.
const (
	// AnnotationLaunchAttempt is JSON. It is written just before a create request is sent, and removed if the
	// request is rejected.
	AnnotationLaunchAttempt = Group + "/launch-attempt"
	// AnnotationRootDisk is the root disk's UUID.
	AnnotationRootDisk = Group + "/root-disk"
	// AnnotationRootDiskSize is the root disk's size in GB.
	AnnotationRootDiskSize = Group + "/root-disk-size"
	// AnnotationCentsPerHour is the total price at launch, in cents per hour, as a decimal.
	AnnotationCentsPerHour = Group + "/cents-per-hour"
	// AnnotationPaidFrom is when billing for the server began. AnnotationPaidUntil is when its current billing
	// period ends. AnnotationTTLResetAt is when its lifetime timer was last reset. All three are in RFC 3339.
	AnnotationPaidFrom   = Group + "/paid-from"
	AnnotationPaidUntil  = Group + "/paid-until"
	AnnotationTTLResetAt = Group + "/ttl-reset-at"
	// AnnotationAdoptedTemplate is the NodeClass's template when a node with no image ID was taken over.
	AnnotationAdoptedTemplate = Group + "/adopted-template"
	// AnnotationRemovedFor is the reason of the event with which the provider deleted a NodeClaim after a fault.
	AnnotationRemovedFor = Group + "/removed-for"
	// AnnotationRemoval is JSON. It is written just before the provider deletes a NodeClaim by its own choice.
	AnnotationRemoval = Group + "/removal"
	// AnnotationStopped is JSON. It is on a NodeClaim whose server was stopped from outside, and is kept for now.
	AnnotationStopped = Group + "/stopped"
	// AnnotationPriceBackOff and AnnotationDriftBackOff are each a rebalance.BackOff, as JSON.
	AnnotationPriceBackOff = Group + "/rebalance-back-off"
	AnnotationDriftBackOff = Group + "/drift-back-off"
	// AnnotationExpiresAt is in RFC 3339. It is written when the node must be replaced ahead of its expireAfter.
	AnnotationExpiresAt = Group + "/expires-at"
	// AnnotationNoRoomFor lists, with commas, the DaemonSets whose pods do not fit on the node, each as namespace/name@revision.
	// AnnotationRoomFor has the same value, on the NodeClaims that replace it.
	AnnotationNoRoomFor = Group + "/no-room-for-daemonsets"
	AnnotationRoomFor   = Group + "/room-for-daemonsets"
	// AnnotationFirewall is a firewall.Progress, as JSON.
	AnnotationFirewall = Group + "/firewall"
	// AnnotationRebalanceable marks a NodeClaim that was launched by a version that can rebalance.
	AnnotationRebalanceable = Group + "/rebalanceable"
	// AnnotationFieldHashes holds, as JSON, the hash of each field that the NodeClaim was launched with.
	AnnotationFieldHashes = Group + "/field-hashes"
	// AnnotationPacking says how the NodeClaim's batch was packed. The PlanChosen event repeats it.
	AnnotationPacking = Group + "/packing"
	// AnnotationExpectedPods says why a larger plan was chosen than the pods need. The PlanChosen event repeats it.
	AnnotationExpectedPods = Group + "/expected-pods"
	// AnnotationExpensivePlan names the plan of a NodeClaim whose node may be restricted to the pods that suit it.
	AnnotationExpensivePlan = Group + "/expensive-plan"
	// AnnotationLaterSteps is on a replacement that also has room for the pods of further nodes. It lists their NodeClaims, with commas.
	AnnotationLaterSteps = Group + "/later-steps"
	// AnnotationStepPlannedAt is on each of those. It is in RFC 3339.
	AnnotationStepPlannedAt = Group + "/step-planned-at"
	// AnnotationPlannedPods is a reservation.PlannedPods, as JSON.
	AnnotationPlannedPods = Group + "/planned-pods"
	// AnnotationPurchase is a waste.Purchase, as JSON.
	AnnotationPurchase = Group + "/purchase"
	// AnnotationReplaces lists, with commas, the UUIDs of the servers that the NodeClaim is launched in place of.
	AnnotationReplaces = Group + "/replaces"
	// AnnotationCommand is a nodeclaim.Command, as JSON. It is on each replacement.
	AnnotationCommand = Group + "/command"
	// AnnotationRepair is "true" on a NodeClaim that is launched only for pods that have lost their node.
	AnnotationRepair = Group + "/repair"
	// AnnotationReservationHold is a reservation.Hold.
	AnnotationReservationHold = Group + "/reservation-hold"
	// AnnotationServerLabels is the NodeClass's serverLabels as last applied, as a JSON object.
	AnnotationServerLabels = Group + "/server-labels"
	AnnotationHash         = Group + "/nodeclass-hash"
	AnnotationHashVersion  = Group + "/nodeclass-hash-version"
)

// Finalizer keeps a NodeClass for as long as a NodeClaim refers to it.
const Finalizer = Group + "/termination"
