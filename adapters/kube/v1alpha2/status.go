package v1alpha2

import "github.com/awslabs/operatorpkg/status"

// The conditions that must all be true for a class to be Ready.
const (
	ConditionValid            = "ValidationSucceeded"
	ConditionCredentialsReady = "CredentialsReady"
	ConditionNetworkReady     = "NetworkReady"
	ConditionTemplateReady    = "TemplateReady"
	ConditionServerGroupReady = "ServerGroupReady"
	ConditionPlansReady       = "PlansReady"
	ConditionLaunchesAllowed  = "LaunchesAllowed"
)

// UpCloudNodeClassStatus is what the controller found out about a class.
type UpCloudNodeClassStatus struct {
	// Conditions holds Ready, and one condition for each thing that it rests on.
	// +listType=map
	// +listMapKey=type
	Conditions []status.Condition `json:"conditions,omitempty"`

	// Warnings are what does not stop launches, but is probably not what was meant.
	// +listType=atomic
	Warnings []string `json:"warnings,omitempty"`

	// Zone is where nodes launch.
	Zone string `json:"zone,omitempty"`

	// NetworkUUID is the private network that nodes join.
	NetworkUUID string `json:"networkUUID,omitempty"`

	// KubernetesVersion is the cluster's.
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`

	// Template is the last template that was found good.
	Template *Template `json:"template,omitempty"`

	// ServerGroupUUID is the server group, once it has been found.
	ServerGroupUUID string `json:"serverGroupUUID,omitempty"`

	// Plans counts the plans that the class offers, GPU plans included.
	Plans int `json:"plans,omitempty"`

	// ObservedCapacity is what this class's nodes really reported. It corrects the estimates.
	// +listType=atomic
	ObservedCapacity []ObservedCapacity `json:"observedCapacity,omitempty"`
}

// Template is a boot template.
type Template struct {
	UUID  string `json:"uuid"`
	Title string `json:"title,omitempty"`
	// Size is in GB.
	Size int `json:"size"`
	// Zone is set on a private template.
	Zone string `json:"zone,omitempty"`
}

// ObservedCapacity is what nodes report for one size of memory or disk.
type ObservedCapacity struct {
	// Resource is memory or ephemeral-storage.
	Resource string `json:"resource"`
	// NominalBytes is the size as sold.
	NominalBytes int64 `json:"nominalBytes"`
	// ReportedBytes is the capacity that the kubelet found.
	ReportedBytes int64 `json:"reportedBytes"`
}

// StatusConditions implements status.Object.
func (c *UpCloudNodeClass) StatusConditions(options ...status.ForOption) status.ConditionSet {
	return status.NewReadyConditions(
		ConditionValid, ConditionCredentialsReady, ConditionNetworkReady, ConditionTemplateReady,
		ConditionServerGroupReady, ConditionPlansReady, ConditionLaunchesAllowed,
	).For(c, options...)
}

// GetConditions implements status.Object.
func (c *UpCloudNodeClass) GetConditions() []status.Condition { return c.Status.Conditions }

// SetConditions implements status.Object.
func (c *UpCloudNodeClass) SetConditions(conditions []status.Condition) {
	c.Status.Conditions = conditions
}

// Readiness is the Ready condition, or nil if the latest spec has not been checked yet.
func (c *UpCloudNodeClass) Readiness() *status.Condition {
	if ready := c.StatusConditions(status.WithObservedOnly()).Root(); ready != nil && ready.ObservedGeneration == c.Generation {
		return ready
	}
	return nil
}
