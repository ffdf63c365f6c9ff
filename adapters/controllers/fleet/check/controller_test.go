package check

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleetcheck"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports/mocks"
)

func TestAFailedCheckIsLoggedAndItsEventsGoOnEveryNodeClass(t *testing.T) {
	_, api := testenv.Cloud(t, upcloudtest.Config{})
	claims := mocks.NewClaims(t)
	claims.EXPECT().Launched(mock.Anything).Return(nil, io.ErrUnexpectedEOF)
	nodes := mocks.NewNodes(t)
	nodes.EXPECT().IsCluster(mock.Anything).Return(false)
	checker := fleetcheck.New(fleetcheck.Config{
		Fleet: testenv.Fleet(api, &testenv.Meter{}), Catalog: testenv.Catalog(t, api), Claims: claims, Nodes: nodes, Meter: &testenv.Meter{}, Tracer: testenv.Tracer{},
	})
	second := testenv.NodeClass()
	second.Name = "second"
	recorder := &testenv.Recorder{}
	ctx, logs := testenv.Logs(t.Context())

	NewController(checker, testenv.Kubernetes(testenv.NodeClass(), second).Build(), recorder).check(ctx)

	assert.Contains(t, logs.String(), "unexpected EOF")
	assert.Len(t, recorder.Messages("SweepHalted"), 2)
}
