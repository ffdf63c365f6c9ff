package wiring

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/config"
)

func TestTheGraphIsComplete(t *testing.T) {
	require.NoError(t, fx.ValidateApp(graph(t.Context(), config.Settings{}, "test", make(crashes), nil)))
}
