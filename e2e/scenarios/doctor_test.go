package scenarios

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/faults"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

func TestDoctorReportsEachSetupProblemAndChangesNothing(t *testing.T) {
	c := start(t, setup{noController: true})
	healthy := c.Cloud.Cluster()
	reset := func() {
		c.ClearFaults()
		c.Cloud.EditCluster(func(uks *upcloudtest.Cluster) { *uks = healthy })
		c.Cloud.SetCredit(1e6)
		c.Cloud.SetLimit("cores", 100)
		c.applyClass("")
		c.applyPool(pool{requirements: plansIn("STARTER-2xCPU-4GB")})
	}
	reset()
	report, exit := c.cli("", "doctor")
	assert.Equal(t, 1, exit)
	assert.Equal(t, []string{"controller"}, failedChecks(report))

	edit := func(change func(*upcloudtest.Cluster)) func() { return func() { c.Cloud.EditCluster(change) } }
	fault := func(name, target string) func() {
		return func() { c.fault(faults.Request{Name: name, Target: target}) }
	}
	class := func(spec string) func() { return func() { c.applyClass(spec) } }
	withPool := func(p pool) func() { return func() { c.applyPool(p) } }
	for _, step := range []struct {
		cause func()
		want  string
	}{
		{fault("revoked-token", ""), `failed +token +UpCloud refused the token`},
		{fault("denied", "getCluster"), `failed +token .*may not read the cluster`},
		{fault("malformed", "getCluster"), `failed +token .*no usable answer`},
		{fault("denied", "listServers"), `failed +permissions +list servers`},
		{fault("denied", "getKubeconfig"), `failed +permissions +get kubeconfig`},
		{func() { c.Cloud.SetCredit(0) }, `failed +credit`},
		{fault("quota", "cores=0"), `failed +quota .*needs 1 cores`},
		{fault("quota", "cores=1"), `failed +pool default .*over quota`},
		{edit(func(uks *upcloudtest.Cluster) { uks.Deleted = true }), `failed +token .*names no cluster`},
		{edit(func(uks *upcloudtest.Cluster) { uks.State = "pending" }), `warning +cluster .*not in the running state`},
		{edit(func(uks *upcloudtest.Cluster) { uks.Private = true }), `warning +network .*no default route`},
		{edit(func(uks *upcloudtest.Cluster) {
			uks.Version = "1.40"
			uks.NodeGroupTemplate = ""
		}), `failed +template .*UpCloud K8s 1.40`},
		{edit(func(uks *upcloudtest.Cluster) { uks.NodeGroupSize = 0 }), `failed +node group`},
		{edit(func(uks *upcloudtest.Cluster) { uks.IPFilter = []string{"192.0.2.1"} }), `warning +IP filter .*192.0.2.1`},
		{edit(func(uks *upcloudtest.Cluster) { uks.IPFilter = []string{} }), `warning +IP filter .*\[\]`},
		{class("publicNetworkAccess: false"), `failed +class default .*no default route`},
		{class("templateUUID: " + upcloudtest.NetworkID), `failed +class default .*no template`},
		{class("serverGroupUUID: " + upcloudtest.NetworkID), `failed +class default .*no server group`},
		{class("labels: {team: a}"), `warning +pool default .*lacks the label`},
		{withPool(pool{requirements: plansIn("NONE")}), `failed +pool default +no plan meets`},
		{withPool(pool{class: "missing"}), `failed +pool default +UpCloudNodeClass missing`},
		{withPool(pool{spec: "limits: {cpu: 500}"}), `warning +limits .*100 would fit`},
		{withPool(pool{requirements: gpuFamily}), `failed +GPU plugin`},
		{func() { c.kubectl("delete", "clusterrolebinding", "karpenter-upcloud:node-bootstrapper") }, `warning +joining`},
		{func() { c.kubectl("delete", "role", "karpenter-upcloud", "--namespace=kube-system") }, `failed +RBAC .*create secrets`},
		{func() { c.kubectl("delete", "service", "kube-dns", "--namespace=kube-system") }, `failed +network .*kube-dns`},
		{func() { c.kubectl("delete", "crd", "nodeclaims.karpenter.sh") }, `failed +CRDs .*NodeClaim`},
	} {
		step.cause()
		c.awaitOutput(step.want+`.*\n +Fix: \w`, "doctor")
		reset()
	}
	for _, call := range c.Cloud.Calls() {
		assert.Regexp(t, "^(get|list)", call.Operation)
	}
}

// awaitOutput repeats a command, because RBAC and discovery take a moment to reflect a change.
func (c *cluster) awaitOutput(pattern string, args ...string) {
	c.t.Helper()
	c.await(fmt.Sprint(args, " to print ", pattern), func() bool {
		output, _ := c.cli("", args...)
		matched := regexp.MustCompile(pattern).MatchString(output)
		if !matched {
			c.t.Log(output)
			time.Sleep(3 * time.Second)
		}
		return matched
	})
}

func TestDoctorSaysWhyAPodHasNoNode(t *testing.T) {
	long(t)
	c := start(t, setup{cloud: withCores(16), env: []string{"DISABLE_LEADER_ELECTION=false"}})
	c.runOne(pool{spec: "limits: {cpu: 4}, " + neverConsolidate}, "cpu=500m")
	c.Hold(testbed.UserData)
	for i, step := range []struct {
		request string
		edit    func(*corev1.PodSpec)
		want    string
	}{
		{request: "cpu=10m", want: "ok +pod +it has a node"},
		{request: "cpu=500", want: "no plan has enough resources"},
		{request: "cpu=20", want: "cores; 1 of 16 are in use"},
		{request: "cpu=6", want: "NodePool default: .* is at its limits"},
		{request: "nvidia.com/gpu=1", want: "GPU plans are offered only"},
		{"cpu=10m", func(s *corev1.PodSpec) { s.NodeSelector = map[string]string{"team": "a"} }, `label team=a`},
		{"cpu=10m", func(s *corev1.PodSpec) { s.SchedulingGates = []corev1.PodSchedulingGate{{Name: "later"}} }, "scheduling gate later"},
		{request: "cpu=1500m", want: "waits for NodeClaim default-"},
	} {
		pod := &corev1.Pod{Spec: testbed.Deployment("pod", 1, step.request).Spec.Template.Spec}
		pod.Namespace = corev1.NamespaceDefault
		pod.Name = fmt.Sprint("pod-", i)
		if step.edit != nil {
			step.edit(&pod.Spec)
		}
		c.create(pod)
		c.awaitOutput(step.want, "doctor", "--pod", pod.Namespace+"/"+pod.Name)
	}
}

func failedChecks(report string) (checks []string) {
	for _, match := range regexp.MustCompile(`(?m)^failed +(\S+)`).FindAllStringSubmatch(report, -1) {
		checks = append(checks, match[1])
	}
	return checks
}
