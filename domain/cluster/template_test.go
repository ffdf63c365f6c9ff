package cluster_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
)

func uks(id cluster.TemplateID, version string) cluster.Template {
	return cluster.Template{ID: id, Title: "UpCloud K8s " + version, Public: true, RunsCloudInit: true}
}

func at(version string, running bool) cluster.Cluster {
	return cluster.Cluster{Zone: "fi-hel2", Version: cluster.ParseVersion(version), Running: running, NodeGroupTemplates: []cluster.TemplateID{"a"}}
}

func TestFollow(t *testing.T) {
	older := uks("a", "1.9")
	current := uks("b", "1.10")
	newer := uks("d", "1.11")
	privateCopy := cluster.Template{ID: "z", Title: current.Title, Zone: "fi-hel2", RunsCloudInit: true}
	all := []cluster.Template{newer, privateCopy, current, older}
	for name, c := range map[string]struct {
		cluster   cluster.Cluster
		templates []cluster.Template
		lastGood  cluster.Template
		want      cluster.TemplateID
		warns     bool
	}{
		"the public one of the cluster's version":   {at("1.10", true), all, older, "b", false},
		"the highest UUID among equals":             {at("1.10", true), []cluster.Template{uks("c", "1.10"), current}, current, "c", false},
		"not while the upgrade runs":                {at("1.10", false), all, older, "a", false},
		"nor for a NodeClass made during it":        {at("1.10", false), all, cluster.Template{}, "a", true},
		"the last good one where none matches":      {at("1.12", true), all, newer, "d", true},
		"else a node group's":                       {at("1.12", true), all, cluster.Template{}, "a", true},
		"never a last good one that is too new":     {at("1.10", true), []cluster.Template{older}, newer, "a", true},
		"the node group's next, if titles are odd":  {at("1.12", true), all, cluster.Template{ID: "y", Title: "UKS", Public: true, RunsCloudInit: true}, "a", true},
		"a node group's where no version is stated": {at("", true), all, cluster.Template{}, "a", true},
	} {
		choice, err := c.cluster.Follow(c.templates, c.lastGood)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, choice.Template.ID, name)
		assert.Equal(t, c.warns, choice.Warning.Cause != "", name)
	}

	_, err := at("1.12", true).Follow([]cluster.Template{current}, cluster.Template{})
	require.ErrorContains(t, err, `titled "UpCloud K8s 1.12"; set spec.templateUUID`)
}

func TestPin(t *testing.T) {
	c := at("1.34", true)
	for want, template := range map[string]cluster.Template{
		"newer than the control plane": uks("a", "1.35"),
		"copy the template to fi-hel2": {ID: "a", Zone: "de-fra1", RunsCloudInit: true},
		"not a cloud-init template":    {ID: "a", Public: true},
	} {
		_, err := c.Pin(template)
		require.ErrorContains(t, err, want)
	}

	lagging, err := c.Pin(uks("a", "1.33"))
	require.NoError(t, err)
	assert.Contains(t, lagging.Warning.Error(), "pinned at Kubernetes 1.33")

	own, err := c.Pin(cluster.Template{ID: "a", Title: "golden", Zone: "fi-hel2", RunsCloudInit: true})
	require.NoError(t, err)
	assert.Empty(t, own.Warning)
}
