package v1alpha2

// Labels on every node, which pools and pods may select on.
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
	// LabelNodeClass is set by Karpenter core.
	LabelNodeClass = Group + "/upcloudnodeclass"
)

// Annotations on NodeClaims. They are stored in users' clusters, so their formats never change.
const (
	// AnnotationLaunchAttempt is JSON. It stands from just before a server is ordered until its node registers.
	AnnotationLaunchAttempt = Group + "/launch-attempt"
	// AnnotationRootDisk is the root disk's UUID.
	AnnotationRootDisk = Group + "/root-disk"
	// AnnotationRootDiskSize is the root disk's size in GB.
	AnnotationRootDiskSize = Group + "/root-disk-size"
	// AnnotationCentsPerHour is the all-in price at launch, as a decimal.
	AnnotationCentsPerHour = Group + "/cents-per-hour"
	// AnnotationServerLabels is the class's serverLabels as last applied, as a JSON object.
	AnnotationServerLabels = Group + "/server-labels"
	AnnotationHash         = Group + "/nodeclass-hash"
	AnnotationHashVersion  = Group + "/nodeclass-hash-version"
)

// Finalizer keeps a class for as long as a NodeClaim refers to it.
const Finalizer = Group + "/termination"
