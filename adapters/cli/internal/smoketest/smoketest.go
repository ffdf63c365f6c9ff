// Package smoketest launches one node in a real cluster, to see which of the provider's assumptions hold there.
package smoketest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/connection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/prices"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/simulation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

const (
	// launchTimeout is shorter than the controller's own timeout, after which it would create a second server.
	launchTimeout   = 12 * time.Minute
	teardownTimeout = 10 * time.Minute
	// taintKey keeps other pods off the test node.
	taintKey = "karpenter-upcloud-smoke-test"
	// logMarker is printed by the pod, so that the test can recognize its logs.
	logMarker = "karpenter-upcloud-smoke-test"
)

// Config is what a Test needs.
type Config struct {
	Cluster   *connection.Cluster
	UpCloud   *upcloud.Client
	Owner     server.Owner
	Prices    *prices.Source
	Namespace string
	// Image has a shell, nslookup, nc and seq.
	Image string
	// Progress is called at each step.
	Progress func(format string, args ...any)
}

// Report is the result of a test. It identifies no server, address, cluster or account.
type Report struct {
	Plan        string          `json:"plan"`
	Zone        string          `json:"zone"`
	Kubernetes  string          `json:"kubernetes"`
	Phases      []Phase         `json:"phases"`
	Assumptions advice.Findings `json:"assumptions"`
}

// Phase is a step that was timed.
type Phase struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
}

// Test is one run.
type Test struct {
	Config
	// Offer is the server that the test will create.
	Offer offer.Offer

	report Report
	class  *v1alpha2.UpCloudNodeClass
	pool   *karpv1.NodePool
	pod    *corev1.Pod
	claim  karpv1.NodeClaim
	volume volume
	// controlPlane is the zero value if the token may not read it.
	controlPlane cluster.ControlPlane
	servesLogs   bool
	// created holds the objects that may exist, and so must be removed.
	created []client.Object
}

// Prepare chooses the plan, and changes nothing.
func Prepare(ctx context.Context, config Config) (*Test, error) {
	name := "smoke-test-" + strings.ToLower(rand.Text()[:6])
	t := &Test{Config: config, class: &v1alpha2.UpCloudNodeClass{ObjectMeta: metav1.ObjectMeta{Name: name}}, pool: &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}}
	t.pool.Spec.Template.Spec = karpv1.NodeClaimTemplateSpec{
		NodeClassRef: &karpv1.NodeClassReference{Group: v1alpha2.Group, Kind: v1alpha2.Kind, Name: name},
		Taints:       []corev1.Taint{{Key: taintKey, Effect: corev1.TaintEffectNoSchedule}},
		// Another team's DaemonSet must not keep the server billed.
		TerminationGracePeriod: &metav1.Duration{Duration: time.Minute},
	}
	t.class.Spec.Firewall = &v1alpha2.Firewall{}
	t.pod = t.newPod(name, dnsScript)
	t.volume = newVolume(t.Namespace, name)
	plane, err := config.UpCloud.GetControlPlane(ctx, config.Owner.Cluster)
	if err == nil && !config.Cluster.Nodes.IsCluster(plane) {
		return nil, errors.New("the kubeconfig and the cluster ID refer to different clusters; correct one of them")
	}
	t.controlPlane = plane
	if err := t.choosePlan(ctx); err != nil {
		return nil, err
	}
	t.pool.Spec.Template.Spec.Requirements = []karpv1.NodeSelectorRequirementWithMinValues{
		{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: []string{t.Offer.Plan.Name}},
	}
	t.pool.Spec.Limits = karpv1.Limits{corev1.ResourceCPU: *resource.NewQuantity(int64(t.Offer.Plan.Cores), resource.DecimalSI)}
	uks := config.Prices.Snapshot().Cluster.Value
	t.report = Report{Plan: t.Offer.Plan.Name, Zone: uks.Zone, Kubernetes: uks.Version.String()}
	return t, nil
}

// choosePlan chooses the cheapest plan that fits the pod and the cluster's DaemonSets.
func (t *Test) choosePlan(ctx context.Context) error {
	var daemons appsv1.DaemonSetList
	if err := errors.Join(core.CheckCRDs(t.Cluster.RESTMapper()), t.Cluster.List(ctx, &daemons)); err != nil {
		return err
	}
	class := t.class.DeepCopy()
	class.Status.Template = &v1alpha2.Template{Size: prices.Template.SizeGB}
	objects := connection.Append([]client.Object{class, t.pool}, lo.ToSlicePtr(daemons.Items))
	simulator, err := simulation.NewOffline(ctx, t.Prices.Catalog, spending.NothingStored(), objects)
	if err != nil {
		return err
	}
	verdicts, _ := simulator.Explain(ctx, t.pod) // Provision fails for the same reasons.
	if obstacle, found := verdicts.ForEvent(); found {
		return fmt.Errorf("no plan is available: %w", obstacle.Problem)
	}
	result, err := simulator.Provision(ctx, []*corev1.Pod{t.pod})
	err = errors.Join(err, result.Unplaced[t.pod])
	if err == nil {
		t.Offer = result.Nodes[0].Offer
	}
	return err
}

// dnsScript keeps running. Otherwise its node would be empty, and could be removed before it is inspected.
const dnsScript = "if nslookup kubernetes.default.svc.cluster.local >/dev/null; then dns=works; else dns=fails; fi; echo " + logMarker + " dns $dns; sleep 1800"

func (t *Test) newPod(name, script string, args ...string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: t.Namespace, Name: name}, Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false), TerminationGracePeriodSeconds: new(int64(1)),
		NodeSelector: map[string]string{karpv1.NodePoolLabelKey: t.Name()},
		Tolerations:  []corev1.Toleration{{Key: taintKey, Operator: corev1.TolerationOpExists}},
		Containers: []corev1.Container{{
			Name: "test", Image: t.Image,
			Command: append([]string{"sh", "-c", script}, args...),
			SecurityContext: &corev1.SecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(65532)), AllowPrivilegeEscalation: new(false),
				Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}, SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		}},
	}}
}

// Name returns the name of the temporary NodeClass, NodePool and pod.
func (t *Test) Name() string { return t.pool.Name }

// Run runs the test, and removes everything that it created, even after ctx is cancelled. Its error says why it could not finish.
func (t *Test) Run(ctx context.Context) (Report, error) {
	running, err := t.launch(ctx)
	if running {
		err = t.inspect(ctx)
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	removing, cancel := context.WithTimeout(context.WithoutCancel(ctx), teardownTimeout)
	defer cancel()
	if removeErr := t.remove(removing); removeErr != nil {
		err = errors.Join(err, fmt.Errorf("%s could not be removed, and its server or volume may still be billed (%w); delete the objects whose names begin with that", t.Name(), removeErr))
	}
	return t.report, err
}

// step is a phase, and the assumption that is confirmed when it completes.
type step struct {
	phase, assumption string
	done              func() bool
	// cause is the likely cause of a timeout, if one is known.
	cause advice.Problem
}

func (t *Test) create(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		err := t.Cluster.Create(ctx, object)
		if !apierrors.IsForbidden(err) {
			t.created = append(t.created, object)
		}
		if err != nil {
			return fmt.Errorf("creating %s: %w", t.Name(), err)
		}
	}
	return nil
}

// launch reports whether a pod runs on the new node.
func (t *Test) launch(ctx context.Context) (running bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, launchTimeout)
	defer cancel()
	if err := t.create(ctx, t.class, t.pool, t.pod); err != nil {
		return false, err
	}
	claimIs := func(condition string) func() bool {
		return func() bool {
			t.readClaim(ctx)
			return t.claim.StatusConditions().IsTrue(condition)
		}
	}
	running = t.await(ctx, step{phase: "order", assumption: "UpCloud takes the order, with its labels and user data", done: claimIs(karpv1.ConditionTypeLaunched)}) &&
		t.await(ctx, step{
			phase: "boot and join", assumption: "a server outside the node groups may join, and gets its provider ID",
			done: claimIs(karpv1.ConditionTypeRegistered), cause: t.explainFailedJoin(),
		}) &&
		t.awaitCloudController(ctx) &&
		t.await(ctx, step{phase: "initialize", assumption: "the cloud controller and the network plugin lift their taints", done: claimIs(karpv1.ConditionTypeInitialized)}) &&
		t.await(ctx, step{phase: "start a pod", assumption: "a pod starts on the node", done: t.isRunning(ctx, t.pod)})
	return running, nil
}

// explainFailedJoin returns the zero value unless it knows a likely cause.
func (t *Test) explainFailedJoin() advice.Problem {
	if t.Prices.Quota().Account().Trial && !t.controlPlane.IsReachableOnTrial() {
		return advice.Problem{Cause: "the fixed firewall of a trial account keeps servers from reaching the control plane", Fix: "end the trial with a first payment"}
	}
	return advice.Problem{}
}

// awaitCloudController gives up early, because the Node blocks every load balancer's updates for as long as it waits.
func (t *Test) awaitCloudController(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, kube.CloudControllerDeadline)
	defer cancel()
	return t.await(ctx, step{
		phase: "cloud controller", assumption: "the cloud controller finds the server, and annotates its Node", cause: kube.CloudControllerLacksAccess(),
		done: func() bool {
			var node corev1.Node
			return t.Cluster.Get(ctx, client.ObjectKey{Name: t.claim.Status.NodeName}, &node) == nil && kube.HasNetworkAnnotation(&node)
		},
	})
}

func (t *Test) isRunning(ctx context.Context, pod *corev1.Pod) func() bool {
	return func() bool {
		return t.Cluster.Get(ctx, client.ObjectKeyFromObject(pod), pod) == nil && pod.Status.Phase == corev1.PodRunning
	}
}

// readClaim keeps the last copy if the NodeClaim cannot be read.
func (t *Test) readClaim(ctx context.Context) {
	if claims, _ := t.claims(ctx); len(claims) > 0 {
		t.claim = *claims[0]
	}
}

func (t *Test) claims(ctx context.Context) ([]*karpv1.NodeClaim, error) {
	claims, err := kube.ListNodeClaims(ctx, t.Cluster)
	return slices.DeleteFunc(claims, func(claim *karpv1.NodeClaim) bool { return claim.Labels[karpv1.NodePoolLabelKey] != t.Name() }), err
}

func (t *Test) await(ctx context.Context, s step) (passed bool) {
	t.Progress("Waiting: %s.", s.phase)
	began := time.Now()
	switch err := wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(context.Context) (bool, error) { return s.done(), nil }); {
	case errors.Is(err, context.Canceled):
		t.report.Assumptions.Skip(s.assumption, "the test was interrupted", "")
	case err != nil:
		timedOut := advice.Problem{Cause: "timed out", Fix: "run `karpenter-upcloud doctor`, and read `kubectl get events`"}
		t.report.Assumptions.Add(advice.Failed, s.assumption, cmp.Or(s.cause, timedOut))
	default:
		t.addPhase(s.phase, time.Since(began))
		t.report.Assumptions.Pass(s.assumption, "")
		return true
	}
	return false
}

func (t *Test) addPhase(name string, took time.Duration) {
	t.report.Phases = append(t.report.Phases, Phase{name, took.Round(100 * time.Millisecond).Seconds()})
}
