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

// maxFilters is the largest number of filters that UpCloud accepted in a recorded request. UpCloud rejects
// requests with too many filters, but does not document the limit.
const maxFilters = 2

// labelFilter keeps the labels with the longest values, which are UUIDs and so the most selective. Callers
// check the other labels in the response.
func labelFilter(labels server.Labels) upcloudapi.LabelFilter {
	wire := fromLabels(labels)
	slices.SortStableFunc(wire, func(a, b upcloudapi.Label) int { return cmp.Compare(len(b.Value), len(a.Value)) })
	var filter upcloudapi.LabelFilter
	for _, label := range wire[:min(len(wire), maxFilters)] {
		filter = append(filter, label.Key+"="+label.Value)
	}
	return filter
}
