package readiness

import (
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
)

// Problem is why a NodeClass cannot launch, and what to do about it.
type Problem struct {
	advice.Problem
	// Reason is a condition reason.
	Reason string
}

func newProblem(reason string, details advice.Problem) *Problem {
	return &Problem{Reason: reason, Problem: details}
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
	Resolved nodeclass.Resolved
	Cluster  cluster.Cluster
	// PlanCount is how many plans the NodeClass offers, GPU plans included.
	PlanCount int
	// Offers holds every plan, excluded ones too, for a NodePool that names every family.
	Offers   []offer.Offer
	Warnings []Warning

	Credentials, Network, Template, ServerGroup, Plans *Problem
}

func (r *Report) warn(check Check, details advice.Problem) {
	r.Warnings = append(r.Warnings, Warning{details, check})
}
