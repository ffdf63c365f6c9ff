package upcloud

import (
	"maps"
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/openapi/upcloudapi"
)

func toLabels(wire []upcloudapi.Label) server.Labels {
	labels := make(server.Labels, len(wire))
	for _, label := range wire {
		labels[label.Key] = label.Value
	}
	return labels
}

func fromLabels(labels server.Labels) []upcloudapi.Label {
	wire := make([]upcloudapi.Label, 0, len(labels))
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		wire = append(wire, upcloudapi.Label{Key: key, Value: labels[key]})
	}
	return wire
}

func labelFilter(labels server.Labels) upcloudapi.LabelFilter {
	var filter upcloudapi.LabelFilter
	for _, label := range fromLabels(labels) {
		filter = append(filter, label.Key+"="+label.Value)
	}
	return filter
}
