package karpenter

import (
	"context"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/internal/forecast"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/preview"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
)

// Preview runs the controller's drift and disruption code on a copy of a cluster. It changes nothing outside that copy.
func Preview(ctx context.Context, known *catalog.Catalog, input forecast.Input) (forecast.Result, error) {
	SetGlobals()
	store := preview.NewStore(input.Objects)
	provider := NewCloudProvider(Config{Client: store, Recorder: discardEvents{}, Catalog: known, Pauses: launch.NewPauses(), RepairToleration: time.Hour})
	return preview.Run(ctx, preview.Config{Input: input, Store: store, CloudProvider: provider, InstanceTypes: provider.instanceTypes})
}
