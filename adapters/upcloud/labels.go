package upcloud

import (
	"cmp"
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

// maxFilters is the most that UpCloud has been recorded to take. It refuses too many, and does not say how many that is.
const maxFilters = 2

// labelFilter keeps the longest values, which are UUIDs and so narrow the most. Callers check the rest on the answer.
func labelFilter(labels server.Labels) upcloudapi.LabelFilter {
	wire := fromLabels(labels)
	slices.SortStableFunc(wire, func(a, b upcloudapi.Label) int { return cmp.Compare(len(b.Value), len(a.Value)) })
	var filter upcloudapi.LabelFilter
	for _, label := range wire[:min(len(wire), maxFilters)] {
		filter = append(filter, label.Key+"="+label.Value)
	}
	return filter
}
