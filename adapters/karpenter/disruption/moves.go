package disruption

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/rebalancing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/rebalance"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

const (
	outcomeInterval = 2 * time.Second
	// outcomeTimeout is longer than core takes to put a command in its queue, and than the cache takes to show the outcome.
	outcomeTimeout = time.Minute
)

// Moves follows each move of rebalancing from its start, and reports its outcome.
type Moves struct {
	Clock    clock.PassiveClock
	Client   client.Client
	Recorder events.Recorder
	Meter    ports.Meter
	Queue    *coredisruption.Queue
	// Planner has the scheduler that core's disruption methods simulate with.
	Planner provisioning.Planner
	// Period is UpCloud's billing period, whether or not nodes are held for it.
	Period billing.Period

	// running holds a runningMove for each NodePool that has one.
	running sync.Map
}

type runningMove struct {
	candidates []*coredisruption.Candidate
	// replacements counts the new nodes.
	replacements int
	began        time.Time
	// lastActive is when the move began, or was last seen in core's queue.
	lastActive time.Time
	saving     pricing.Rate
	currency   string
	summary    string
}

func (m *Moves) isRunningIn(pool string) bool {
	_, found := m.running.Load(pool)
	return found
}

// begin is the last check of rebalancing, and refuses nothing. It stores the back-offs before anything is launched.
func (m *Moves) begin(ctx context.Context, _ round, command *coredisruption.Command) (bool, error) {
	now := m.Clock.Now()
	pool := command.Candidates[0].NodePool
	set, err := m.Planner.InstanceTypes.ForNodePool(ctx, pool)
	if err != nil {
		return false, err
	}
	for _, c := range command.Candidates {
		if err := nodeclaim.BackOffForPrice(ctx, m.Client, c.NodeClaim, m.Period, now); err != nil {
			return false, fmt.Errorf("recording a move on NodeClaim %s: %w", c.NodeClaim.Name, err)
		}
	}
	annotateReplacements(command, v1alpha2.AnnotationPriceBackOff, nodeclaim.EncodeBackOff(rebalance.ForReplacement(m.Period, now)))

	move := runningMove{
		candidates: command.Candidates, replacements: len(command.Replacements), began: now, lastActive: now,
		saving: pricing.FromPerHour(command.EstimatedSavings()), currency: set.Inputs.Prices.Currency,
	}
	from, to := rebalancing.Describe(*command)
	move.summary = fmt.Sprintf("%s at %s with %s, which saves %s", from, pricing.FromPerHour(command.SourceCost()).Format(move.currency), to, move.saving.Format(move.currency))
	for _, c := range command.Candidates {
		m.Recorder.Publish(kube.Normal(c.NodeClaim, "Rebalancing", "Replacing "+move.summary))
	}
	// A series must exist before it rises, or Prometheus misses the first increase.
	m.Meter.Add(ctx, ports.RebalancingSavings, 0, move.labels())
	m.running.Store(pool.Name, move)
	return true, nil
}

func (r runningMove) labels() map[string]string {
	return map[string]string{"nodepool": r.candidates[0].NodePool.Name, "currency": r.currency}
}

// Register implements Karpenter's controller interface.
func (m *Moves) Register(_ context.Context, mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).Named("disruption.rebalance").WatchesRawSource(singleton.Source()).Complete(singleton.AsReconciler(m))
}

// Reconcile reports each move that core's queue has finished with.
func (m *Moves) Reconcile(ctx context.Context) (reconciler.Result, error) {
	for pool, value := range m.running.Range {
		move, _ := value.(runningMove)
		if m.Queue.HasAny(move.candidates[0].ProviderID()) {
			move.lastActive = m.Clock.Now()
			m.running.Store(pool, move)
			continue
		}
		replaced, err := m.hasSucceeded(ctx, move)
		if err != nil {
			return reconciler.Result{}, err
		}
		switch nodePool := move.candidates[0].NodePool; {
		case replaced:
			m.Meter.Add(ctx, ports.RebalancingSavings, move.saving.PerHour(), move.labels())
			m.Recorder.Publish(move.event(kube.Normal(nodePool, "Rebalanced", "Replaced "+move.summary)))
		case m.Clock.Since(move.lastActive) > outcomeTimeout:
			m.Recorder.Publish(move.event(kube.Warning(nodePool, "RebalancingFailed",
				"Could not replace "+move.summary+"; the old nodes stay, and are tried again later; see the events of the new NodeClaims")))
		default:
			continue
		}
		m.running.Delete(pool)
	}
	return reconciler.Result{RequeueAfter: outcomeInterval}, nil
}

// event keeps two moves of one NodePool from counting as the same event.
func (r runningMove) event(event events.Event) events.Event {
	event.DedupeValues = []string{r.candidates[0].ProviderID(), r.began.String()}
	return event
}

// hasSucceeded counts the new nodes too, because something else may have deleted the old ones.
func (m *Moves) hasSucceeded(ctx context.Context, move runningMove) (bool, error) {
	var claims karpv1.NodeClaimList
	if err := m.Client.List(ctx, &claims, client.UnsafeDisableDeepCopy); err != nil {
		return false, fmt.Errorf("listing NodeClaims: %w", err)
	}
	old := serversOf(move.candidates)
	initialized := 0
	for i := range claims.Items {
		claim := &claims.Items[i]
		isOld := slices.ContainsFunc(move.candidates, func(c *coredisruption.Candidate) bool { return c.NodeClaim.UID == claim.UID })
		if isOld && claim.DeletionTimestamp.IsZero() {
			return false, nil
		}
		if nodeclaim.Initialized(claim) && slices.Equal(purchase.Replaces(claim), old) {
			initialized++
		}
	}
	return initialized >= move.replacements, nil
}
