package readiness_test

import (
	"cmp"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/readiness"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

const (
	unknown   = "01000000-0000-4000-8000-00000000dead"
	elsewhere = "01000000-0000-4000-8000-0000000000fa"
	newer     = "01000000-0000-4000-8000-000160350100"
	older     = "01000000-0000-4000-8000-000160330100"
)

type environment struct {
	Catalog  *catalog.Catalog
	Template cluster.TemplateID

	cloud  *upcloudtest.Cloud
	client *upcloud.Client
}

func newEnvironment(t *testing.T) *environment {
	t.Helper()
	cloud, client := testenv.Cloud(t, upcloudtest.Config{})
	cloud.AddTemplate(upcloudtest.Template{UUID: elsewhere, Title: "golden", SizeGB: 10, Zone: "de-fra1"})
	cloud.AddTemplate(upcloudtest.Template{UUID: newer, Title: "UpCloud K8s 1.35", SizeGB: 10})
	return &environment{testenv.Catalog(t, client), "", cloud, client}
}

// resolve returns the first problem as "Reason: message", or "".
func (env *environment) resolve(t *testing.T, spec nodeclass.Spec, last nodeclass.Resolved) (readiness.Report, string) {
	t.Helper()
	_ = env.Catalog.Refresh(t.Context()) // The report shows the result.
	r := readiness.NewResolver(env.Template, env.Catalog, env.client, testenv.Tracer{}).Resolve(t.Context(), spec, last)
	if p := cmp.Or(r.Credentials, r.Network, r.Template, r.ServerGroup, r.Plans); p != nil {
		return r, p.Reason + ": " + p.Error()
	}
	return r, ""
}

func TestAnInvalidNodeClassReportsTheFieldAndTheFix(t *testing.T) {
	env := newEnvironment(t)
	native := env.cloud.AddTemplate(upcloudtest.Template{Title: "Windows", SizeGB: 10, Native: true})
	for want, spec := range map[string]nodeclass.Spec{
		"^TemplateUnusable: spec.templateUUID: .*not a cloud-init":    {Template: cluster.TemplateID(native)},
		"^TemplateNotFound: spec.templateUUID: .*correct it":          {Template: unknown},
		"^TemplateUnusable: spec.templateUUID: .*copy the template":   {Template: elsewhere},
		"^TemplateUnusable: spec.templateUUID: .*upgrade the cluster": {Template: newer},
		"^ServerGroupNotFound: spec.serverGroupUUID: .*remove it":     {ServerGroupID: unknown},
		"^UnknownFamily: spec.planFilter.families: .*STARTER":         {Filter: plan.Filter{Families: []plan.Family{"STRATER"}}},
		"^NoPlans: .*maxMemory.*widen spec.planFilter":                {Filter: plan.Filter{MaxMemoryMiB: 1024}},
		"^NoRouteToInternet: spec.publicNetworkAccess .*NAT gateway":  {PublicNetwork: new(false)},
	} {
		_, problem := env.resolve(t, spec, nodeclass.Resolved{})
		assert.Regexp(t, want, problem)
	}

	env.Template = unknown
	_, problem := env.resolve(t, nodeclass.Spec{}, nodeclass.Resolved{})
	assert.Contains(t, problem, "UPCLOUD_TEMPLATE_UUID: there is no template")
}

func TestAnUnusualButUsableSettingGivesAWarning(t *testing.T) {
	env := newEnvironment(t)
	for want, spec := range map[string]nodeclass.Spec{
		"spec.zone":                  {Zone: "de-fra1"},
		"spec.plan":                  {PreferredPlan: "HUGE"},
		"pinned at Kubernetes 1.33":  {Template: older},
		"only a NodePool that names": {Filter: plan.Filter{Families: []plan.Family{plan.Starter}}, Storage: nodeclass.Storage{SizeGB: 100}},
	} {
		report, problem := env.resolve(t, spec, nodeclass.Resolved{})
		assert.Empty(t, problem)
		require.Len(t, report.Warnings, 1, want)
		assert.Contains(t, report.Warnings[0].Error(), want)
	}
}

func TestAnEmptyNodeClassFollowsAnUpgradeOnceItIsDone(t *testing.T) {
	env := newEnvironment(t)
	var last nodeclass.Resolved
	for _, step := range []struct {
		version, state string
		want           cluster.TemplateID
	}{{"1.34", "running", upcloudtest.TemplateID}, {"1.35", "upgrading", upcloudtest.TemplateID}, {"1.35", "running", newer}, {"1.36", "running", newer}} {
		env.cloud.EditCluster(func(c *upcloudtest.Cluster) {
			c.Version = step.version
			c.State = step.state
		})
		report, problem := env.resolve(t, nodeclass.Spec{}, last)
		assert.Empty(t, problem)
		assert.Equal(t, step.want, report.Resolved.Template.ID, step)
		assert.Equal(t, step.version == "1.36", len(report.Warnings) == 1, step)
		last = report.Resolved
	}
}

func TestANodeGroupsHiddenTemplateIsFound(t *testing.T) {
	env := newEnvironment(t)
	hidden := env.cloud.AddTemplate(upcloudtest.Template{Title: "UpCloud K8s 1.36", SizeGB: 10, Hidden: true})
	env.cloud.EditCluster(func(c *upcloudtest.Cluster) {
		c.Version = "1.36"
		c.NodeGroupTemplate = hidden
	})

	report, _ := env.resolve(t, nodeclass.Spec{}, nodeclass.Resolved{})

	assert.Equal(t, cluster.TemplateID(hidden), report.Resolved.Template.ID)
	assert.Empty(t, report.Warnings)
}

func TestANodeClassStaysReadyInAnOutageButNotWithARefusedToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := newEnvironment(t)
		spec := nodeclass.Spec{Template: upcloudtest.TemplateID, ServerGroupID: env.cloud.AddServerGroup()}
		good, _ := env.resolve(t, spec, nodeclass.Resolved{})
		env.cloud.Inject(upcloudtest.Fault{Status: 503, Code: "SERVICE_ERROR"})

		_, problem := env.resolve(t, spec, good.Resolved)
		assert.Empty(t, problem)
		_, problem = env.resolve(t, spec, nodeclass.Resolved{})
		assert.Regexp(t, "^NotDiscovered: ", problem)

		env.cloud.ClearFaults()
		env.cloud.RotateToken()
		_, problem = env.resolve(t, spec, good.Resolved)
		assert.Regexp(t, "^TokenRefused: .*UPCLOUD_TOKEN", problem)
	})
}

func TestANewTemplateOfTheSameVersionIsFollowedButNotThatOfARemovedGPUNodeGroup(t *testing.T) {
	const patched = "01000000-0000-4000-8000-000160340200"
	env := newEnvironment(t)
	withDriver := env.cloud.AddTemplate(upcloudtest.Template{UUID: "01000000-0000-4000-8000-000160349900", Title: "UpCloud K8s 1.34", SizeGB: 40})
	env.cloud.EditCluster(func(c *upcloudtest.Cluster) { c.GPUGroupTemplate = withDriver })
	report, _ := env.resolve(t, nodeclass.Spec{}, nodeclass.Resolved{})

	env.cloud.EditCluster(func(c *upcloudtest.Cluster) { c.GPUGroupTemplate = "" })
	for range 2 {
		report, _ = env.resolve(t, nodeclass.Spec{}, report.Resolved)
		assert.EqualValues(t, upcloudtest.TemplateID, report.Resolved.Template.ID)
		assert.EqualValues(t, withDriver, report.Resolved.GPUTemplate.ID)
	}

	env.cloud.AddTemplate(upcloudtest.Template{UUID: patched, Title: "UpCloud K8s 1.34", SizeGB: 10})
	env.Catalog = testenv.Catalog(t, env.client) // A catalog reads the templates once in 15 minutes.
	report, _ = env.resolve(t, nodeclass.Spec{}, report.Resolved)
	assert.EqualValues(t, patched, report.Resolved.Template.ID)
}
