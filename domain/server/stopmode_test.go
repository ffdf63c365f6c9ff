package server_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

func TestThePowerIsCutOnlyWhenThatLosesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		drain server.Drain
		disks []server.Disk
		want  server.StopMode
	}{
		"drained":       {server.Drained, []server.Disk{{ID: "root"}}, server.HardStop},
		"a pod is left": {server.DrainedWithPodsLeft, []server.Disk{{ID: "root"}}, server.SoftStop},
		"not drained":   {server.NotDrained, []server.Disk{{ID: "root"}}, server.SoftStop},
		"a volume":      {server.Drained, []server.Disk{{ID: "root"}, {ID: "data"}}, server.SoftStop},
		"another disk":  {server.Drained, []server.Disk{{ID: "data"}}, server.SoftStop},
	} {
		assert.Equal(t, c.want, server.Server{Disks: c.disks}.StopMode(c.drain, "root"), name)
	}
}
