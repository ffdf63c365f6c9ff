package rebalancing

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/rebalance"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// queueTimeout is longer than core takes to put a command in its queue.
const queueTimeout = time.Minute

// Moves follows each move of rebalancing from its start, and reports its outcome.
type Moves struct {
	clock    clock.PassiveClock
	client   client.Client
	recorder events.Recorder
	meter    ports.Meter
	stack    *core.Stack
	catalog  *catalog.Catalog
	hold     billing.Hold

	// running holds a runningMove for each NodePool that has one.
	running sync.Map
	// settling is used only by ReportOutcomes.
	settling []*settlement
}

func NewMoves(
	clk clock.PassiveClock, kubeClient client.Client, recorder events.Recorder, meter ports.Meter, stack *core.Stack,
	known *catalog.Catalog, hold billing.Hold,
) *Moves {
	return &Moves{clock: clk, client: kubeClient, recorder: recorder, meter: meter, stack: stack, catalog: known, hold: hold}
}

type runningMove struct {
	// first is one of the old nodes. queued is nil until the command has been seen in core's queue.
	first   *coredisruption.Candidate
	queued  *coredisruption.Command
	began   time.Time
	summary string
	// settlement begins if the queue succeeds.
	settlement *settlement
}

func (m *Moves) isRunningIn(pool string) bool {
	_, found := m.running.Load(pool)
	return found
}

// Begin stores the back-offs before anything is launched.
func (m *Moves) Begin(ctx context.Context, command *coredisruption.Command) error {
	now := m.clock.Now()
	for _, c := range command.Candidates {
		if err := nodeclaim.BackOffForPrice(ctx, m.client, c.NodeClaim, m.hold.Period(), now); err != nil {
			return fmt.Errorf("recording a move on NodeClaim %s: %w", c.NodeClaim.Name, err)
		}
	}
	later := nodeclaim.LaterSteps(ctx, m.client, command.Replacements[0].Annotations)
	for _, claim := range later {
		if err := kube.Stamp(ctx, m.client, claim, v1alpha2.AnnotationStepPlannedAt, now); err != nil {
			return fmt.Errorf("recording a move on NodeClaim %s: %w", claim.Name, err)
		}
	}
	for _, replacement := range command.Replacements {
		backOff := rebalance.ForReplacement(m.hold.Period(), now)
		if replacement.Annotations[v1alpha2.AnnotationLaterSteps] != "" {
			backOff = rebalance.ForFirstStep(m.hold.Period(), now)
		}
		core.Annotate(replacement.NodeClaim, v1alpha2.AnnotationPriceBackOff, nodeclaim.EncodeBackOff(backOff))
	}
	move := m.describe(command, later)
	for _, c := range command.Candidates {
		m.recorder.Publish(kube.Normal(c.NodeClaim, "Rebalancing", "Replacing "+move.summary))
	}
	// A series must exist before it rises, or Prometheus misses the first increase.
	m.countSaving(ctx, move.first.NodePool, 0)
	m.running.Store(move.first.NodePool.Name, move)
	return nil
}

func (m *Moves) describe(command *coredisruption.Command, later []*karpv1.NodeClaim) *runningMove {
	now := m.clock.Now()
	old := slices.Concat(lo.Map(command.Candidates, func(c *coredisruption.Candidate, _ int) *karpv1.NodeClaim { return c.NodeClaim }), later)
	pods := slices.Concat(core.PodsOf(command.Results.NewNodeClaims), core.PodsOn(command.Results.ExistingNodes))
	move := &runningMove{first: command.Candidates[0], began: now, settlement: &settlement{
		pool: command.Candidates[0].NodePool, deadline: rebalance.LastStepBy(m.hold.Period(), now),
		old: kube.ByName(old), bought: sets.New[string](),
		workloads: sets.New(lo.Map(pods, func(pod *corev1.Pod, _ int) string { return purchase.WorkloadOf(pod) })...),
	}}
	currency := m.catalog.Currency()
	oldPrice := pricing.FromPerHour(command.SourceCost()) + lo.SumBy(later, nodeclaim.Rate)
	newPrice := lo.SumBy(command.Results.NewNodeClaims, priceOf)
	_, to := Describe(*command)
	move.summary = fmt.Sprintf("%s at %s with %s, which saves %s", plansOf(old), oldPrice.Format(currency), to, (oldPrice - newPrice).Format(currency))
	if len(later) > 0 {
		move.summary = fmt.Sprintf("%s at %s in steps, within the budget; the first buys %s", plansOf(old), oldPrice.Format(currency), to)
	}
	return move
}

func (m *Moves) countSaving(ctx context.Context, pool *karpv1.NodePool, saving pricing.Rate) {
	m.meter.Add(ctx, ports.RebalancingSavings, saving.PerHour(), map[string]string{"nodepool": pool.Name, "currency": m.catalog.Currency()})
}

// ReportOutcomes reports each move that has failed, and each whose old nodes are gone. Only one goroutine may call it.
func (m *Moves) ReportOutcomes(ctx context.Context) error {
	for pool, value := range m.running.Range {
		move, _ := value.(*runningMove)
		if queued := m.stack.QueuedCommand(move.first.ProviderID()); queued != nil {
			move.queued = cmp.Or(move.queued, queued)
			continue
		}
		switch {
		case move.queued == nil && m.clock.Since(move.began) < queueTimeout:
			continue
		case move.queued != nil && move.queued.Succeeded:
			m.settling = append(m.settling, move.settlement)
		default:
			m.publish(move.settlement, kube.Warning(move.first.NodePool, "RebalancingFailed",
				"Could not replace "+move.summary+"; the old nodes stay, and are tried again later; see the events of the new NodeClaims"))
		}
		m.running.Delete(pool)
	}
	return m.settle(ctx)
}

func (m *Moves) settle(ctx context.Context) error {
	if len(m.settling) == 0 {
		return nil
	}
	claims, err := kube.ListNodeClaims(ctx, m.client)
	if err != nil {
		return err
	}
	present := kube.ByName(claims)
	var open []*settlement
	for _, s := range m.settling {
		s.notePurchases(present)
		if s.isOver(present, m.clock.Now()) {
			m.report(ctx, s, present)
		} else {
			open = append(open, s)
		}
	}
	m.settling = open
	return nil
}

func (m *Moves) report(ctx context.Context, s *settlement, present map[string]*karpv1.NodeClaim) {
	currency := m.catalog.Currency()
	saving, summary := s.outcome(present, currency)
	if saving <= 0 {
		m.publish(s, kube.Warning(s.pool, "RebalancingFailed", "Replaced "+summary+", which saves nothing; the load changed meanwhile, or the pods landed on other nodes than planned"))
		return
	}
	m.countSaving(ctx, s.pool, saving)
	m.publish(s, kube.Normal(s.pool, "Rebalanced", fmt.Sprintf("Replaced %s, which saves %s", summary, saving.Format(currency))))
}

// publish keeps two moves of one NodePool from counting as the same event.
func (m *Moves) publish(s *settlement, event events.Event) {
	event.DedupeValues = []string{s.pool.Name, s.deadline.String()}
	m.recorder.Publish(event)
}
