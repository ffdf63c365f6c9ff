package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
)

// TemplateID is a storage template's UUID.
type TemplateID string

// Template is a disk image that a server can boot.
type Template struct {
	ID     TemplateID
	Title  string
	SizeGB int
	// Public templates are UpCloud's own and work in every zone.
	Public bool
	Zone   string
	// RunsCloudInit is false for storage that would ignore a node's user data.
	RunsCloudInit bool
	// Tier is set on a private template. Every disk that is cloned from it has this tier.
	Tier plan.Tier
}

// For returns the template that a plan boots. gpu is the zero value if GPU plans have none of their own.
func (t Template) For(p plan.Plan, gpu Template) Template {
	if p.HasGPU() && gpu.ID != "" {
		return gpu
	}
	return t
}

const uksTitlePrefix = "UpCloud K8s "

// Version is the Kubernetes version in a UKS template's title. Other templates have none.
func (t Template) Version() Version {
	if version, isUKS := strings.CutPrefix(t.Title, uksTitlePrefix); isUKS {
		return ParseVersion(version)
	}
	return Version{}
}

// Choice is a template to boot, and anything that an operator should know about it.
type Choice struct {
	Template Template
	// Warning is the zero value if there is nothing to say.
	Warning advice.Problem
}

func withWarning(t Template, cause, fix string) Choice {
	return Choice{Template: t, Warning: advice.Problem{Cause: cause, Fix: fix}}
}

// Pin checks a template that the user chose.
func (c Cluster) Pin(t Template) (Choice, error) {
	switch {
	case !t.RunsCloudInit:
		return Choice{}, advice.Problem{
			Cause: fmt.Sprintf("%s (%q) is not a cloud-init template, so its servers cannot be configured to join", t.ID, t.Title),
			Fix:   "use a UKS template or one made from it",
		}
	case !t.Public && t.Zone != c.Zone:
		return Choice{}, advice.Problem{
			Cause: fmt.Sprintf("template %s is in zone %s and the cluster is in %s", t.ID, t.Zone, c.Zone),
			Fix:   "copy the template to " + c.Zone,
		}
	case c.Version.Before(t.Version()):
		return Choice{}, advice.Problem{
			Cause: fmt.Sprintf("template %s is for Kubernetes %s, newer than the control plane's %s", t.ID, t.Version(), c.Version),
			Fix:   "upgrade the cluster first",
		}
	case t.Version().Before(c.Version):
		cause := fmt.Sprintf("template %s is pinned at Kubernetes %s and the cluster runs %s", t.ID, t.Version(), c.Version)
		return withWarning(t, cause, "move or remove the pin"), nil
	}
	return Choice{Template: t}, nil
}

// Follow picks the UKS template of the cluster's version. lastGood is what it
// picked last time, or the zero value.
func (c Cluster) Follow(templates []Template, lastGood Template) (Choice, error) {
	_, unusable := c.Pin(lastGood)
	// The version changes when an upgrade starts, while the control plane is still the old one.
	if !c.Running && unusable == nil {
		return Choice{Template: lastGood}, nil
	}
	if match := c.ofOwnVersion(templates, lastGood); match.ID != "" && c.Running {
		return Choice{Template: match}, nil
	}
	missing := fmt.Sprintf("no public template is titled %q", uksTitlePrefix+c.Version.String())
	if !c.Running {
		missing = "the cluster is not in the running state"
	}
	groupTemplate := c.ofNodeGroup(templates)
	// If the title has no version, the only sign of an upgrade is that the node groups use another template.
	outdated := groupTemplate.ID != "" && !lastGood.Version().Known() && !slices.Contains(c.NodeGroupTemplates, lastGood.ID)
	if unusable == nil && !outdated {
		return withWarning(lastGood, fmt.Sprintf("%s, so nodes keep booting %s", missing, lastGood.ID), ""), nil
	}
	if groupTemplate.ID != "" {
		return withWarning(groupTemplate, fmt.Sprintf("%s, so nodes boot a node group's template, %s", missing, groupTemplate.ID), ""), nil
	}
	return Choice{}, advice.Problem{Cause: missing, Fix: "set spec.templateUUID or UPCLOUD_TEMPLATE_UUID to the template that nodes should boot"}
}

// ofOwnVersion takes the highest UUID if several match, so that the listing's order cannot replace nodes.
// The last choice stays eligible when a GPU node group begins to boot it.
func (c Cluster) ofOwnVersion(templates []Template, lastGood Template) Template {
	matches := func(t Template) bool {
		return t.Public && t.RunsCloudInit && c.Version.Known() && t.Version() == c.Version
	}
	return cmp.Or(
		highest(templates, func(t Template) bool { return matches(t) && (t.ID == lastGood.ID || !c.isForGPUs(t)) }),
		// If no other has this title, GPU node groups boot the ordinary template.
		highest(templates, matches),
	)
}

func (c Cluster) ofNodeGroup(templates []Template) Template {
	return highest(templates, func(t Template) bool {
		return c.canBoot(t) && t.Public && slices.Contains(c.NodeGroupTemplates, t.ID) && !c.isForGPUs(t)
	})
}

// GPUTemplate picks the template of a GPU node group, which has the driver installed. It is the zero value if there is none.
func (c Cluster) GPUTemplate(templates []Template) Template {
	return highest(templates, func(t Template) bool { return c.canBoot(t) && c.isForGPUs(t) })
}

// WithLastGPUTemplate keeps the template of a removed GPU node group for GPU plans, until the cluster is upgraded.
// Otherwise Follow could take it for a new template of the cluster's version, and every node would drift.
func (c Cluster) WithLastGPUTemplate(last Template) Cluster {
	isRemoved := len(c.GPUTemplates) == 0 && !slices.Contains(c.NodeGroupTemplates, last.ID)
	if isRemoved && last.Version().Known() && last.Version() == c.Version {
		c.GPUTemplates = []TemplateID{last.ID}
	}
	return c
}

func (c Cluster) isForGPUs(t Template) bool { return slices.Contains(c.GPUTemplates, t.ID) }

func (c Cluster) canBoot(t Template) bool {
	_, err := c.Pin(t)
	return err == nil
}

func highest(templates []Template, matches func(Template) bool) (best Template) {
	for _, t := range templates {
		if matches(t) && t.ID > best.ID {
			best = t
		}
	}
	return best
}
