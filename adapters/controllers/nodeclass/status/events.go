package status

import (
	"fmt"
	"slices"

	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// statusEvents reports what has changed.
func statusEvents(before, after *v1alpha2.UpCloudNodeClass) []events.Event {
	var changes []events.Event
	was := before.Readiness()
	is := after.Readiness()
	switch {
	case is.IsFalse() && (was == nil || was.Message != is.Message):
		changes = append(changes, kube.Warning(after, is.Reason, is.Message))
	case is.IsTrue() && !was.IsTrue():
		changes = append(changes, kube.Normal(after, "Ready", "UpCloudNodeClass "+after.Name+" can launch nodes"))
	}
	previous := before.Status.Template
	current := after.Status.Template
	if previous != nil && current != nil && previous.UUID != current.UUID {
		changes = append(changes, kube.Normal(after, "TemplateChanged", fmt.Sprintf(
			"Nodes now boot %q (%s); those on %q (%s) will be replaced within their NodePool's disruption budget", current.Title, current.UUID, previous.Title, previous.UUID)))
	}
	for _, warning := range after.Status.Warnings {
		if !slices.Contains(before.Status.Warnings, warning) {
			changes = append(changes, kube.Warning(after, "ConfigurationWarning", warning))
		}
	}
	return changes
}
