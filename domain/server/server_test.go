package server_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/property"
)

const uuid = "00805b8e-a233-4244-a1ee-1b20e797687d"

var (
	owner = server.Owner{Cluster: "ours"}
	claim = server.Claim{Name: "default-x7k2p", UID: "3f9a1c2e-0000-4000-8000-000000000000", Pool: "default"}
)

func TestProviderIDHasFourSlashes(t *testing.T) {
	assert.Equal(t, "upcloud:////"+uuid, server.ID(uuid).ProviderID())
	for _, wrong := range []string{"", uuid, "upcloud://" + uuid, "upcloud:////", "upcloud:////" + uuid + "/../x", "upcloud:////" + uuid + "\n"} {
		_, err := server.ParseProviderID(wrong)
		require.Error(t, err, wrong)
	}
}

func FuzzProviderIDRoundTrips(f *testing.F) {
	f.Add("upcloud:////" + uuid)
	f.Fuzz(func(t *testing.T, text string) {
		if id, err := server.ParseProviderID(text); err == nil {
			assert.Equal(t, text, id.ProviderID())
			assert.Len(t, id, 36)
		}
	})
}

// These are stored on users' servers and disks.
func TestLabelsNeverChange(t *testing.T) {
	onServer, onDisk := owner.Label(claim, server.Labels{"team": "ai", "managed_by": "me"})

	want := server.Labels{
		"managed_by": "karpenter", "capu_cluster_id": "ours", "karpenter.sh/nodeclaim-uid": claim.UID,
		"karpenter.sh/nodeclaim": "default-x7k2p", "karpenter.sh/nodepool": "default", "team": "ai",
	}
	assert.Equal(t, want, onServer)
	want["karpenter.k8s.upcloud/disk"] = "root"
	assert.Equal(t, want, onDisk)
	assert.Equal(t, server.Labels{"team": "ai"}, onDisk.Custom())
}

func TestOwnershipNeedsBothLabels(t *testing.T) {
	ours, _ := owner.Label(claim, nil)
	assert.True(t, owner.OwnsFor(server.Server{Labels: ours}, claim))
	assert.False(t, owner.OwnsFor(server.Server{Labels: ours}, server.Claim{UID: "another"}))
	for name, labels := range map[string]server.Labels{
		"another cluster's": {"managed_by": "karpenter", "capu_cluster_id": "theirs"},
		"a node group's":    {"capu_cluster_id": "ours", "capu_cluster_name": "prod"},
		"unlabelled":        nil,
	} {
		assert.False(t, owner.Owns(server.Server{Labels: labels}), name)
	}
}

func TestRootDiskIsFoundByLabelAndNotByPosition(t *testing.T) {
	serverLabels, diskLabels := owner.Label(claim, nil)
	volumes := []server.Disk{{ID: "data"}, {ID: "data with the server's labels", Labels: serverLabels}, {ID: "a copy", Labels: diskLabels}}

	_, found := owner.RootDisk(server.Server{Disks: volumes}, claim)
	assert.False(t, found)
	root, _ := owner.RootDisk(server.Server{Disks: append(volumes, server.Disk{ID: "root", Title: "node-root", Labels: diskLabels})}, claim)
	assert.Equal(t, server.DiskID("root"), root.ID)
}

func TestCustomLabels(t *testing.T) {
	require.NoError(t, server.CheckCustomLabel("cost centre/a.b", strings.Repeat("ä", 255)))
	require.Error(t, server.CheckCustomLabel("ok", strings.Repeat("a", 256)))
	for _, key := range []string{"a", strings.Repeat("a", 33), "_system", "ää", "Managed_By", "capu_cluster_id", "karpenter.sh/nodepool"} {
		require.Error(t, server.CheckCustomLabel(key, ""), key)
	}
}

func TestRelabelKeepsOwnershipAndOthersLabels(t *testing.T) {
	current := server.Labels{"managed_by": "karpenter", "backup": "daily", "old": "1", "team": "a", "_os_type": "debian"}

	next := server.Relabel(current, []string{"old", "team", "managed_by"}, server.Labels{"team": "b"})

	assert.Equal(t, server.Labels{"managed_by": "karpenter", "backup": "daily", "team": "b"}, next)
}

func TestHostnameIsOneDNSLabelThatEndsInTheUID(t *testing.T) {
	assert.Equal(t, "default-x7k2p-3f9a1c2e", claim.Hostname())
	property.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[a-z0-9][a-z0-9.-]{40,251}[a-z0-9]`).Draw(t, "name")
		assert.Regexp(t, `^[a-z0-9][a-z0-9-]{0,53}-3f9a1c2e$`, server.Claim{Name: name, UID: claim.UID}.Hostname())
	})
}

func TestAnAttemptIsUnsettledUntilTheSettlingTimeEnds(t *testing.T) {
	began := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	attempt := server.Attempt{Began: began}

	assert.Equal(t, time.Second, attempt.ListingDelayLeft(began.Add(server.MaxListingDelay-time.Second)))
	assert.Zero(t, attempt.ListingDelayLeft(began.Add(server.MaxListingDelay)))
	assert.Zero(t, server.Attempt{}.ListingDelayLeft(began))
}
