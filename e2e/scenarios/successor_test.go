package scenarios

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/kubelet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

const (
	releasedHash = v1alpha2.Group + "/released-pod-template-hash"
	releasedAt   = v1alpha2.Group + "/released-at"
)

func anyPod(corev1.Pod) bool { return true }

func isReleased(pod corev1.Pod) bool { return pod.Labels[releasedHash] != "" }

func TestSingleReplicasMoveToASmallerNodeWithNoGap(t *testing.T) {
	c := start(t, setup{})
	watch := c.watchPods()
	large := c.runLargeNeighbour(pool{spec: allAtOnce})
	before := c.Cloud.Bill().CentsPerHour
	solo := slowToStart("solo", 1, 6*time.Second, "cpu=100m", "memory=128Mi")
	c.create(solo)
	c.create(slowToStart("pair", 2, 6*time.Second, "cpu=100m", "memory=128Mi"))
	c.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: pair}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: pair}}}}`)
	c.awaitReady("solo", 1)
	c.awaitReady("pair", 2)

	c.scale("neighbour", 0)
	c.awaitLedger(upcloudtest.ServerDeleted, 1)

	require.Empty(t, watch.outagesOf("solo", "pair"))
	assert.Len(t, c.bought(), 2)
	assert.Less(t, c.Cloud.Bill().CentsPerHour, before/2)
	assert.Len(t, c.pods("solo", anyPod), 1)
	assert.Len(t, c.pods("pair", anyPod), 2)
	c.must(c.Client.Get(t.Context(), client.ObjectKeyFromObject(solo), solo))
	assert.EqualValues(t, 1, solo.Generation, "the Deployment's spec is never edited")
	event := c.awaitEventSaying("PodEvicted", "solo-")
	assert.Equal(t, solo.UID, event.InvolvedObject.UID)
	assert.Regexp(t, `from node `+large+` for (rebalancing|consolidation), which saves 0\.\d+ EUR/hour`, event.Message)
	assert.InDelta(t, 3, c.metric(`karpenter_upcloud_evictions_total\{.*\}`), 0)
}

// startMoveThatWaits returns once the only pod of "solo" is released, with a successor that will not get Ready.
// After its first pod, the Deployment's pods take an hour to start.
func startMoveThatWaits(t *testing.T, progressDeadline time.Duration, trigger func(*cluster)) (_ *cluster, _ *podWatch, first corev1.Pod) {
	t.Helper()
	c := start(t, setup{})
	watch := c.watchPods()
	c.runLargeNeighbour(pool{spec: allAtOnce})
	solo := slowToStart("solo", 1, time.Hour, "cpu=100m", "memory=128Mi")
	solo.Spec.ProgressDeadlineSeconds = new(int32(progressDeadline.Seconds()))
	c.create(solo)
	first = c.awaitRunning("solo", 1)[0]
	c.makeReady(first)
	c.awaitReady("solo", 1)

	trigger(c)
	c.await("a successor", func() bool { return len(c.pods("solo", testbed.Running)) == 2 })
	require.Len(t, c.pods("solo", isReleased), 1)
	return c, watch, first
}

func (c *cluster) makeReady(pod corev1.Pod) {
	c.t.Helper()
	c.patch(&pod, `{"metadata":{"annotations":{"`+kubelet.ReadyAfterAnnotation+`":null}}}`)
}

func forPrice(c *cluster) { c.scale("neighbour", 0) }
func forDrift(c *cluster) { c.applyClass(editedClass) }

// awaitUndone waits until the first pod is again the Deployment's only pod, on a node that takes pods.
func (c *cluster) awaitUndone(first corev1.Pod) {
	c.t.Helper()
	c.await("the move to be undone", func() bool {
		pods := c.pods("solo", anyPod)
		return len(pods) == 1 && metav1.GetControllerOf(&pods[0]) != nil && !hasTaint(c.node(first.Spec.NodeName), karpv1.DisruptedTaintKey)
	})
	pod := c.pods("solo", anyPod)[0]
	assert.Equal(c.t, first.UID, pod.UID)
	assert.Equal(c.t, first.Labels, pod.Labels)
}

func TestAMoveForPriceThatCannotEndIsUndoneAndBacksOff(t *testing.T) {
	long(t)
	t.Parallel()
	for name, interrupt := range map[string]func(*cluster){
		"the successor never gets Ready": func(*cluster) {},
		"and the controller is killed":   (*cluster).crash,
	} {
		t.Run(name, func(t *testing.T) {
			c, watch, first := startMoveThatWaits(t, 30*time.Second, forPrice)

			interrupt(c)

			c.awaitUndone(first)
			c.crash()
			c.awaitLedger(upcloudtest.ServerDeleted, 1)
			c.awaitDisruptionRounds(7)
			assert.Len(t, c.bought(), 2)
			assert.Len(t, c.pods("solo", anyPod), 1)
			assert.Empty(t, watch.outagesOf("solo"))
		})
	}
}

func TestDriftGoesOnAfterARolloutOrAKillDuringAMove(t *testing.T) {
	long(t)
	t.Parallel()
	for name, interrupt := range map[string]func(*cluster){
		"a rollout": func(c *cluster) {
			c.patch(testbed.Deployment("solo", 0), `{"spec":{"template":{"metadata":{"annotations":{"`+kubelet.ReadyAfterAnnotation+`":"10s"}}}}}`)
		},
		"a kill": (*cluster).crash,
	} {
		t.Run(name, func(t *testing.T) {
			c, watch, _ := startMoveThatWaits(t, time.Hour, forDrift)

			interrupt(c)

			c.await("the drifted server to be deleted", func() bool {
				for _, pod := range c.pods("solo", testbed.Running) {
					if !testbed.Ready(pod) {
						c.makeReady(pod)
					}
				}
				return len(c.Cloud.Ledger(upcloudtest.ServerDeleted)) > 0 && len(c.claimsThatAre(karpv1.ConditionTypeDrifted)) == 0
			})
			assert.Len(t, c.pods("solo", anyPod), 1)
			assert.Empty(t, watch.outagesOf("solo"))
		})
	}
}

func TestNoPodIsLeftIfTheDeploymentGoesDuringAMove(t *testing.T) {
	long(t)
	t.Parallel()
	for name, remove := range map[string]func(*cluster){
		"scaled to zero": func(c *cluster) { c.scale("solo", 0) },
		"deleted":        func(c *cluster) { c.kubectl("delete", "deployment", "solo") },
	} {
		t.Run(name, func(t *testing.T) {
			c, _, _ := startMoveThatWaits(t, time.Hour, forPrice)

			remove(c)

			c.awaitNothingLeft()
			assert.Empty(t, c.pods("solo", anyPod))
		})
	}
}

func TestANodeStaysIfNoSuccessorCanBeStarted(t *testing.T) {
	long(t)
	t.Parallel()
	withoutRight := func(resource, verb string) func(*cluster) {
		return func(c *cluster) {
			role := &rbacv1.ClusterRole{}
			c.must(c.Client.Get(c.t.Context(), client.ObjectKey{Name: "karpenter-upcloud"}, role))
			role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool {
				return slices.Contains(rule.Resources, resource) && slices.Contains(rule.Verbs, verb)
			})
			c.must(c.Client.Update(c.t.Context(), role))
		}
	}
	for name, each := range map[string]struct {
		arrange      func(*cluster)
		reason, says string
	}{
		"no right to patch pods":       {withoutRight("pods", "patch"), "CannotStartSuccessors", "podPlacement.enabled"},
		"no right to read Deployments": {withoutRight("deployments", "list"), "CannotStartSuccessors", "Deployments"},
		"a full ResourceQuota": {func(c *cluster) {
			c.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: small}, spec: {hard: {limits.cpu: 2600m}}}`)
		}, "DisruptionBlocked", "ResourceQuota default/small"},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, setup{noController: true})
			each.arrange(c)
			c.startController()
			c.runLargeNeighbour(pool{spec: neverConsolidate})
			c.create(testbed.Deployment("solo", 1, "cpu=100m"))
			c.awaitReady("solo", 1)

			forDrift(c)

			c.requireNodeStays()
			assert.EqualValues(t, 1, c.awaitEventSaying(each.reason, each.says).Count)
		})
	}
}

func TestTheControllerMayOnlyReleaseAPodFromItsReplicaSetAndReturnIt(t *testing.T) {
	c := start(t, setup{noController: true})
	pod, pods := c.podForTheController()
	dryRun := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}
	patch := func(options metav1.PatchOptions, hash, released, more string) error {
		body := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%s,%q:%s}%s}}`, appsv1.DefaultDeploymentUniqueLabelKey, hash, releasedHash, released, more)
		_, err := pods.Patch(t.Context(), pod.Name, types.MergePatchType, body, options)
		return err
	}
	own := fmt.Sprintf("%q", pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	c.await("the policy to be in force", func() bool { return patch(dryRun, `"other"`, "null", "") != nil })

	for _, change := range [][3]string{
		{"null", "null"}, {"null", `"other"`}, {own, own}, {`"other"`, own},
		{"null", own, `,"annotations":{"a":"b"}`}, {"null", own, `,"ownerReferences":null`},
	} {
		require.ErrorContains(t, patch(dryRun, change[0], change[1], change[2]), "karpenter-upcloud may", change)
	}
	require.NoError(t, patch(metav1.PatchOptions{}, "null", own, `,"annotations":{"`+releasedAt+`":"2027-01-01T00:00:00Z"}`))
	require.ErrorContains(t, patch(dryRun, `"other"`, "null", ""), "karpenter-upcloud may")
	require.NoError(t, patch(dryRun, own, "null", `,"annotations":{"`+releasedAt+`":null}`))
}
