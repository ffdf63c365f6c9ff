// Package demo shows the provider's main job in a sandbox, and prints each step.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

// Introduction is printed before anything is started.
const Introduction = `Karpenter creates servers for pods that cannot be scheduled, and deletes them
when the pods are gone. Here Kubernetes and the controller are real, but
UpCloud and its servers are SIMULATED on this machine, so this costs nothing.
`

// BillingPeriod is how long a billed hour lasts in the demo. It cannot be much shorter, because of Karpenter's own delays.
const BillingPeriod = 150 * time.Second

// centsPerUnit converts the simulator's cents to the whole currency units that the demo prints.
const centsPerUnit = 100

// perHour formats an hourly price, such as "0.0307 EUR/hour".
func perHour(cents float64, currency string) string {
	return fmt.Sprintf("%.4f %s/hour", cents/centsPerUnit, currency)
}

type demo struct {
	progress

	// centsPerHour is what the servers cost at the last check.
	centsPerHour float64
}

// Run runs the demo in a sandbox whose controller is running. It fails if any step does.
func Run(ctx context.Context, s *sandbox.Sandbox, out io.Writer) error {
	d := &demo{progress: progress{out: out, sandbox: s, began: time.Now()}}

	for i, step := range []struct {
		heading string
		run     func(context.Context) error
	}{
		{"Create the UpCloudNodeClass and the NodePool", d.applyPools},
		{"Start three small web pods", func(ctx context.Context) error { return d.deploy(ctx, "web", 3, "cpu=500m", "memory=256Mi") }},
		{"Start an import pod that does not fit on that node", func(ctx context.Context) error { return d.deploy(ctx, "import", 1, "cpu=3", "memory=24Gi") }},
		{"Stop the import pod and start a report pod", d.reuse},
		{"Start pods of three sizes at once", d.deployMixed},
		{"Scale everything to zero", d.scaleToZero},
		{"Show the bill", d.printBill},
	} {
		d.heading(fmt.Sprintf("%d. %s", i+1, step.heading))
		if err := step.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) applyPools(ctx context.Context) error {
	if err := d.sandbox.ApplyExample(ctx, "general.yaml"); err != nil {
		return err
	}
	d.printf("Applied deploy/examples/general.yaml. Its one NodePool allows any plan without a GPU. There are no nodes yet.")
	d.printf("UpCloud bills every started hour. In this demo an hour lasts %.0f s.", BillingPeriod.Seconds())
	return d.raiseBudget(ctx)
}

// raiseBudget is needed because a round of disruption takes 30 s, however short the billing period is.
func (d *demo) raiseBudget(ctx context.Context) error {
	pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	patch := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"disruption": {"budgets": [{"nodes": "100%"}]}}}`))
	if err := d.sandbox.Client.Patch(ctx, pool, patch); err != nil {
		return err
	}
	d.printf("That is too short to remove nodes one at a time, so the demo raises the NodePool's disruption budget to 100%%.")
	return nil
}

func (d *demo) reuse(ctx context.Context) error {
	pods, err := d.sandbox.Pods(ctx, "import", testbed.Running)
	err = errors.Join(err, d.sandbox.Scale(ctx, "import", 0))
	if err != nil {
		return err
	}
	var holdEvent corev1.Event
	if err := d.await(ctx, "the empty node to be kept for its paid hour", func() (bool, error) {
		events, err := d.sandbox.Events(ctx, "HeldForPaidTime")
		i := slices.IndexFunc(events, func(e corev1.Event) bool { return strings.HasPrefix(pods[0].Spec.NodeName, e.InvolvedObject.Name) })
		if i >= 0 {
			holdEvent = events[i]
		}
		return i >= 0, err
	}); err != nil {
		return err
	}
	d.printf("Node %s is empty. %s.", pods[0].Spec.NodeName, holdEvent.Message)

	servers := len(d.sandbox.Cloud.Ledger(upcloudtest.ServerCreated))
	if err := d.sandbox.Client.Create(ctx, testbed.Deployment("report", 1, "cpu=2", "memory=16Gi")); err != nil {
		return err
	}
	if err := d.awaitPods(ctx, "report", 1, "running", testbed.Running); err != nil {
		return err
	}
	if len(d.sandbox.Cloud.Ledger(upcloudtest.ServerCreated)) != servers {
		return errors.New("a server was created for the report pod, although an empty node was already paid for")
	}
	d.printf("Running: 1 × report, on that node. No server was created, so the pod did not wait for a boot.")
	return nil
}

func (d *demo) printBill(context.Context) error {
	bill := d.sandbox.Cloud.Bill()
	if bill.CentsPerHour != 0 {
		return fmt.Errorf("UpCloud still charges %s", perHour(bill.CentsPerHour, bill.Currency))
	}
	d.printf("Cost now: %s. Total billed: %.4f %s, for servers that together cost %s.",
		perHour(bill.CentsPerHour, bill.Currency), bill.Cents/centsPerUnit, bill.Currency, perHour(d.centsPerHour, bill.Currency))
	return nil
}

func (d *demo) deploy(ctx context.Context, name string, replicas int32, requests ...string) error {
	earlier, err := d.sandbox.Events(ctx, "PlanChosen")
	if err != nil {
		return err
	}
	if err := d.sandbox.Client.Create(ctx, testbed.Deployment(name, replicas, requests...)); err != nil {
		return err
	}
	if err := d.awaitPods(ctx, name, replicas, "pending", testbed.Unschedulable); err != nil {
		return err
	}
	d.printf("Pending: %d × %s, each requesting %s. No node has enough free capacity.", replicas, name, strings.Join(requests, " and "))

	choice, err := d.awaitChoice(ctx, earlier)
	if err != nil {
		return err
	}
	d.printf("Plan chosen: %s.", choice.Message)

	var claim karpv1.NodeClaim
	if err := d.await(ctx, "the node to join", func() (bool, error) {
		err := d.sandbox.Client.Get(ctx, client.ObjectKey{Name: choice.InvolvedObject.Name}, &claim)
		return claim.Status.NodeName != "", err
	}); err != nil {
		return err
	}
	d.printf("Node %s has joined the cluster, with a one-time token from its user data.", claim.Status.NodeName)

	if err := d.awaitPods(ctx, name, replicas, "running", testbed.Running); err != nil {
		return err
	}
	d.printf("Running: %d × %s.", replicas, name)
	return d.checkRate(ctx)
}

func (d *demo) awaitPods(ctx context.Context, name string, count int32, state string, match func(corev1.Pod) bool) error {
	return d.await(ctx, name+"'s pods to be "+state, func() (bool, error) {
		pods, err := d.sandbox.Pods(ctx, name, match)
		return len(pods) == int(count), err
	})
}

func (d *demo) awaitChoice(ctx context.Context, earlier []corev1.Event) (choice corev1.Event, err error) {
	err = d.await(ctx, "a plan to be chosen", func() (bool, error) {
		events, err := d.sandbox.Events(ctx, "PlanChosen")
		for _, event := range events {
			if !slices.ContainsFunc(earlier, func(e corev1.Event) bool { return e.UID == event.UID }) {
				choice = event
			}
		}
		return choice.UID != "", err
	})
	return choice, err
}

// checkRate compares the prices that the provider reports for its nodes with what the cloud charges.
func (d *demo) checkRate(ctx context.Context) error {
	var claims karpv1.NodeClaimList
	if err := d.sandbox.Client.List(ctx, &claims); err != nil {
		return err
	}
	var quoted float64
	for _, claim := range claims.Items {
		cents, _ := strconv.ParseFloat(claim.Annotations[v1alpha2.AnnotationCentsPerHour], 64)
		quoted += cents
	}
	bill := d.sandbox.Cloud.Bill()
	charged := bill.CentsPerHour
	if math.Abs(quoted-charged) > 1e-6 {
		return fmt.Errorf("the provider reports %s, but UpCloud charges %s", perHour(quoted, bill.Currency), perHour(charged, bill.Currency))
	}
	d.centsPerHour = charged
	d.printf("UpCloud now charges %s, the same as the provider reports.", perHour(charged, bill.Currency))
	return nil
}

func (d *demo) scaleToZero(ctx context.Context) error {
	err := errors.Join(d.sandbox.Scale(ctx, "web", 0), d.sandbox.Scale(ctx, "report", 0))
	for _, w := range mixedWorkloads {
		err = errors.Join(err, d.sandbox.Scale(ctx, w.name, 0))
	}
	if err != nil {
		return err
	}
	d.printf("The pods are gone. Each node is kept for its paid hour, and is removed just before the next hour starts.")
	printed := 0
	if err := d.await(ctx, "everything to be removed", func() (bool, error) {
		left, err := d.sandbox.Leftovers(ctx)
		for entries := d.sandbox.Cloud.Ledger(upcloudtest.ServerStopped, upcloudtest.ServerDeleted, upcloudtest.DiskDeleted); printed < len(entries); printed++ {
			if entry := entries[printed]; entry.Event == upcloudtest.DiskDeleted {
				d.printf("UpCloud: root disk deleted.")
			} else {
				d.printf("UpCloud: %s, %s.", entry.Event, entry.Server.Plan.Name)
			}
		}
		return len(left) == 0, err
	}); err != nil {
		return err
	}
	d.printf("No server, disk, node or join token is left.")
	return nil
}
