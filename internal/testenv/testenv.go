// Package testenv connects the real UpCloud client to the simulated API, for tests.
package testenv

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/secret"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// Owner identifies the Karpenter installation of the simulated cluster.
func Owner() server.Owner { return server.Owner{Cluster: upcloudtest.ClusterID} }

// Tracer records nothing.
type Tracer struct{}

// Trace implements ports.Tracer.
func (Tracer) Trace(ctx context.Context, _ string, _ map[string]string, work func(context.Context) error) error {
	return work(ctx)
}

// WithRootSpan implements ports.Tracer.
func (Tracer) WithRootSpan(ctx context.Context, _ ports.RootSpan) context.Context { return ctx }

// EndRootSpan implements ports.Tracer.
func (Tracer) EndRootSpan(context.Context, ports.RootSpan, ports.Outcome) {}

// Cloud returns a simulated cloud and a client for it. They use no network, and so work under synctest.
func Cloud(tb testing.TB, config upcloudtest.Config) (*upcloudtest.Cloud, *upcloud.Client) {
	tb.Helper()
	cloud, err := upcloudtest.New(config)
	require.NoError(tb, err)
	tb.Cleanup(cloud.Close)
	return cloud, ClientOf(tb, cloud)
}

// ClientOf returns a client that reaches the cloud with no network.
func ClientOf(tb testing.TB, cloud *upcloudtest.Cloud) *upcloud.Client {
	tb.Helper()
	token := secret.New(cloud.Token())
	client, err := upcloud.NewClient(upcloud.Config{
		URL: upcloudtest.URL, Token: func() secret.Text { return token }, Tracer: Tracer{}, Meter: &Meter{}, Transport: cloud.Transport(),
	})
	require.NoError(tb, err)
	return client
}

// Spec returns a valid create request for the NodeClaim's server.
func Spec(claim server.Claim) server.Spec {
	labels, diskLabels := Owner().Label(claim, nil)
	return server.Spec{
		Hostname: claim.Hostname(), Zone: "fi-hel2", Plan: "CLOUDNATIVE-2xCPU-4GB", Labels: labels, DiskLabels: diskLabels,
		Template: upcloudtest.TemplateID, Disk: plan.Disk{SizeGB: 30, Tier: plan.Standard},
		NetworkID: upcloudtest.NetworkID, Interfaces: server.Interfaces{Public: true},
	}
}

// Recorded returns the path of a file of recorded UpCloud responses. The recordings belong to third parties
// and are not in the repository, so the test is skipped if the file is missing.
func Recorded(tb testing.TB, name string) string {
	tb.Helper()
	path := recording(name)
	if _, err := os.Stat(path); err != nil {
		tb.Skipf("recordings of UpCloud's API were not found next to this checkout: %v", err)
	}
	return path
}

// WholeCatalog returns all of UpCloud's plans if the recording exists, and the sample otherwise.
func WholeCatalog() *upcloudtest.Catalog {
	if catalog, err := upcloudtest.LoadCatalog(recording("catalog.json")); err == nil {
		return catalog
	}
	return upcloudtest.SampleCatalog()
}

func recording(name string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "..", "..", "..", "shared", "upcloud", name)
}
