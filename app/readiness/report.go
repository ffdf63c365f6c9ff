package readiness

import (
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
)

// Resolved is the last values that passed their checks. They keep a NodeClass usable through an outage.
type Resolved struct {
	Template      cluster.Template
	ServerGroupID string
	// GPUTemplate is the zero value if GPU plans boot Template too.
	GPUTemplate cluster.Template
}

// Problem is why a NodeClass cannot launch, and what to do about it.
type Problem struct {
	// Reason is a condition reason.
	Reason string
	// Message is Advice in one line.
	Message string
	Advice  advice.Problem
}

func newProblem(reason string, details advice.Problem) *Problem {
	return &Problem{Reason: reason, Message: details.Error(), Advice: details}
}

// NotDiscovered is the reason of a check that could not be made. It ends without any action.
const NotDiscovered = "NotDiscovered"

func notDiscovered(err error) *Problem {
	return newProblem(NotDiscovered, advice.Problem{Cause: err.Error()})
}

// Check names one of the checks that can give a warning.
type Check string

// The checks that can give a warning.
const (
	ZoneCheck     Check = "zone"
	NetworkCheck  Check = "network"
	TemplateCheck Check = "template"
	PlansCheck    Check = "plans"
	APICheck      Check = "API"
	KubeletCheck  Check = "kubelet"
)

// Warning is something that does not stop launches, but is probably a mistake.
type Warning struct {
	advice.Problem

	Check Check
}

// Report is the outcome of each check. A nil Problem is a pass.
type Report struct {
	Resolved Resolved
	Cluster  cluster.Cluster
	// PlanCount is how many plans the NodeClass offers, GPU plans included.
	PlanCount int
	// Offers holds every plan, excluded ones too, for a NodePool that names every family.
	Offers []offer.Offer
	// Warnings holds each of WarningDetails in one line.
	Warnings       []string
	WarningDetails []Warning

	Credentials, Network, Template, ServerGroup, Plans *Problem
}

func (r *Report) warn(check Check, details advice.Problem) {
	r.Warnings = append(r.Warnings, details.Error())
	r.WarningDetails = append(r.WarningDetails, Warning{details, check})
}
