package scenarios

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

// commandsIn returns the shell blocks of a page, from a heading to the next heading.
func commandsIn(t *testing.T, page, heading string) []string {
	t.Helper()
	_, rest, found := strings.Cut("\n"+readFile(t, page), "\n"+heading+"\n")
	require.True(t, found, "%s has no heading %q", page, heading)
	section, _, _ := strings.Cut(rest, "\n##")
	return shellBlocks(t, section)
}

func shellBlocks(t *testing.T, markdown string) (blocks []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(markdown, -1) {
		blocks = append(blocks, match[1])
	}
	require.NotEmpty(t, blocks)
	return blocks
}

// shell runs the commands of a guide as an operator would, in a directory that stands for a checkout.
type shell struct {
	c   *cluster
	dir string
	env []string
}

func (c *cluster) newShell() *shell {
	s := &shell{c: c, dir: c.t.TempDir()}
	token := filepath.Join(s.dir, "token")
	c.must(os.WriteFile(token, []byte(c.Cloud.Token()+"\n"), 0o600))
	path := []string{kubeBinDir, filepath.Dir(tool(c.t, "helm")), filepath.Dir(controllerProgram), os.Getenv("PATH")}
	s.env = []string{
		"PATH=" + strings.Join(path, ":"), "HOME=" + s.dir, "KUBECONFIG=" + c.Path("kubeconfig"), "UPCLOUD_API_URL=" + c.APIURL,
		"TOKEN_FILE=" + token, "UPCLOUD_TOKEN_FILE=" + token, "CLUSTER_UUID=" + upcloudtest.ClusterID, "REGISTRY=registry.invalid", "TAG=first",
	}
	return s
}

// checkOut makes deploy/ that of the source directory.
func (s *shell) checkOut(source string) {
	target, err := filepath.Abs(filepath.Join(source, "deploy"))
	s.c.must(err)
	link := filepath.Join(s.dir, "deploy")
	s.c.must(os.RemoveAll(link))
	s.c.must(os.Symlink(target, link))
}

// start returns a function that waits for the commands, fails the test if one fails, and returns their output.
func (s *shell) start(blocks ...string) (wait func() string) {
	var output strings.Builder
	cmd := exec.CommandContext(s.c.t.Context(), "/bin/sh", "-euc", strings.Join(blocks, "\n"))
	cmd.Dir = s.dir
	cmd.Env = s.env
	cmd.Stdout = &output
	cmd.Stderr = &output
	s.c.must(cmd.Start())
	return func() string {
		err := cmd.Wait()
		require.NoError(s.c.t, err, output.String())
		return output.String()
	}
}

func (s *shell) run(blocks ...string) string { return s.start(blocks...)() }

// runChartPod starts a program as the controller's pod that has the image tag. The guides leave the API's address at its default.
func (c *cluster) runChartPod(program, tag string) {
	var pods corev1.PodList
	var index int
	c.await("a pod with the tag "+tag, func() bool {
		c.must(c.Client.List(c.t.Context(), &pods, client.InNamespace("karpenter")))
		index = slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return strings.HasSuffix(pod.Spec.Containers[0].Image, ":"+tag) })
		return index >= 0
	})
	c.runAsPod(program, &pods.Items[index], "UPCLOUD_API_URL="+c.APIURL)
}

func (s *shell) followInstallGuide(program string) {
	wait := s.start(commandsIn(s.c.t, "docs/install.md", "## Helm")...)
	s.c.runChartPod(program, "first")
	assert.NotContains(s.c.t, wait(), "WARNING")
}

func (s *shell) followUninstallGuide(program string) {
	steps := commandsIn(s.c.t, "docs/uninstall.md", "# Uninstall")
	require.Len(s.c.t, steps, 3)
	s.run(steps[0])
	assert.Contains(s.c.t, s.run(steps[1]), "Nothing")
	s.c.must(s.c.controller.Stop())
	wait := s.start(steps[2])
	s.c.runUninstallCheck(program)
	wait()
	s.c.awaitNothingLeft()
}

func TestTheInstallAndUninstallGuidesWorkWordForWord(t *testing.T) {
	long(t)
	c := start(t, setup{noController: true, Options: sandbox.Options{Bare: true}})
	operator := c.newShell()
	operator.checkOut(repository)

	operator.followInstallGuide(controllerProgram)
	c.create(testbed.Deployment("web", 1, "cpu=500m"))
	c.awaitRunning("web", 1)
	operator.followUninstallGuide(controllerProgram)

	assert.Len(t, c.bought(), 1)
}

func TestAHelmUpgradeAndARollbackReplaceNoNode(t *testing.T) { fromEachRelease(t, upgradeWithHelm) }

func upgradeWithHelm(t *testing.T, commit string) {
	c := start(t, setup{noController: true, Options: sandbox.Options{Bare: true}})
	released, releasedSource := releasedProgram(t, commit)
	operator := c.newShell()
	operator.checkOut(releasedSource)
	operator.followInstallGuide(released)
	c.create(testbed.Apart(testbed.Deployment("web", 2, "cpu=500m")))
	c.awaitRunning("web", 2)
	c.awaitClaims(karpv1.ConditionTypeInitialized, len(c.bought()))
	bought := c.bought()
	pools := func() string {
		return c.kubectl("get", "nodepool/best-value", "nodepool/any-size", "-o", "jsonpath={.items[*]['metadata.uid', 'spec.template', 'spec.limits']}") +
			c.kubectl("get", "upcloudnodeclasses", "-o", "jsonpath={.items[*]['metadata.uid', 'spec']}")
	}
	before := pools()
	assertNothingChanged := func() {
		c.awaitDisruptionRounds(2)
		assert.Equal(t, bought, c.bought())
		assert.Empty(t, c.Cloud.Calls("stopServer", "deleteServer"))
		assert.Empty(t, c.claimsThatAre(karpv1.ConditionTypeDrifted))
		assert.Equal(t, before, pools())
	}

	c.upgradeAsTheGuideSays(operator)
	assertNothingChanged()

	c.must(c.controller.Stop())
	rollback := commandsIn(t, "docs/upgrade.md", "### Rolling back")
	operator.run(rollback[0])
	c.runChartPod(released, "first")
	operator.run(rollback[1:]...)
	assertNothingChanged()

	operator.followUninstallGuide(released)
}

func TestTheChartsTwoFormerNodePoolsAreRetiredAsTheChangelogSays(t *testing.T) {
	long(t)
	c := start(t, setup{noController: true, Options: sandbox.Options{Bare: true}})
	released, releasedSource := releasedProgram(t, secondRelease)
	operator := c.newShell()
	operator.checkOut(releasedSource)
	operator.followInstallGuide(released)
	c.create(testbed.Deployment("old", 1, "cpu=500m"))
	c.awaitRunning("old", 1)
	c.upgradeAsTheGuideSays(operator)
	for _, name := range []string{"best-value", "any-size"} {
		assert.Contains(t, c.kubectl("get", "nodepool", name, "-o", "jsonpath={.metadata.annotations}"), "Prune=false", "Argo CD must leave it too")
	}
	steps := commandsIn(t, "CHANGELOG.md", "### Retiring best-value and any-size")

	operator.run(steps[0])
	c.awaitPoolsReady()
	c.create(testbed.Deployment("new", 1, "cpu=3"))
	node := c.node(c.awaitRunning("new", 1)[0].Spec.NodeName)
	assert.Equal(t, "default", node.Labels[karpv1.NodePoolLabelKey])
	assert.Empty(t, c.claimsThatAre(karpv1.ConditionTypeDrifted))

	operator.run(steps[1])
	c.await("only the nodes of default", func() bool {
		return !slices.ContainsFunc(c.claims(), func(claim karpv1.NodeClaim) bool { return claim.Labels[karpv1.NodePoolLabelKey] != "default" })
	})
	c.awaitRunning("old", 1)
}

func (c *cluster) upgradeAsTheGuideSays(operator *shell) {
	c.must(c.controller.Stop())
	operator.checkOut(repository)
	// No container runs in the sandbox, so the last command, which waits for the rollout, is left out.
	upgrade, _, found := strings.Cut(commandsIn(c.t, "docs/upgrade.md", "## The controller")[0], "kubectl -n karpenter rollout status")
	require.True(c.t, found)
	operator.run("sed -i s/first/second/ values.yaml", upgrade)
	c.runChartPod(controllerProgram, "second")
}

// guide returns the shell blocks of a guide, from a heading to its end.
func guide(t *testing.T, name, heading string) []string {
	t.Helper()
	_, rest, found := strings.Cut(readFile(t, "docs/guides/"+name), "\n"+heading)
	require.True(t, found, "%s has no heading %q", name, heading)
	return shellBlocks(t, rest)
}

// newGuideShell also has the examples of the docs, and the variables of the sandbox's env file.
func (c *cluster) newGuideShell() *shell {
	s := c.newShell()
	s.checkOut(repository)
	docs, err := filepath.Abs(filepath.Join(repository, "docs"))
	c.must(err)
	c.must(os.Symlink(docs, filepath.Join(s.dir, "docs")))
	s.env = append(s.env, "UPCLOUD_KUBERNETES_CLUSTER_ID="+upcloudtest.ClusterID)
	return s
}

func TestTheGuidesToAFirstNodeAndToCostWorkWordForWord(t *testing.T) {
	long(t)
	c := start(t, setup{Options: sandbox.Options{BillingPeriod: time.Hour}, env: []string{"DISABLE_LEADER_ELECTION=false"}})
	operator := c.newGuideShell()
	firstNode := guide(t, "first-node.md", "## 2. ")
	removal := len(firstNode) - 2

	assert.Contains(t, operator.run(firstNode[:removal]...), "PlanChosen")
	assert.Contains(t, operator.run(guide(t, "controlling-cost.md", "## 1. ")...), "0.5000")
	operator.run(firstNode[removal])
	assert.NotEmpty(t, c.Cloud.Servers(), "the node stays for its paid hour")
	operator.run(firstNode[removal+1])

	c.awaitNothingLeft()
}

func TestTheGuideToACIFleetWorksWordForWord(t *testing.T) {
	long(t)
	c := start(t, setup{})

	c.newGuideShell().run(guide(t, "ci-fleet.md", "## 1. ")...)

	require.Len(t, c.claims(), 1)
	assert.Equal(t, "ci", c.claims()[0].Labels[karpv1.NodePoolLabelKey])
}
