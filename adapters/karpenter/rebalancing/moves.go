package rebalancing

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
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
}

func NewMoves(
	clk clock.PassiveClock, kubeClient client.Client, recorder events.Recorder, meter ports.Meter, stack *core.Stack,
	known *catalog.Catalog, hold billing.Hold,
) *Moves {
	return &Moves{clock: clk, client: kubeClient, recorder: recorder, meter: meter, stack: stack, catalog: known, hold: hold}
}

type runningMove struct {
	// first is one of the old nodes. queued is nil until the command has been seen in core's queue.
	first    *coredisruption.Candidate
	queued   *coredisruption.Command
	began    time.Time
	saving   pricing.Rate
	currency string
	summary  string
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
	backOff := nodeclaim.EncodeBackOff(rebalance.ForReplacement(m.hold.Period(), now))
	for _, replacement := range command.Replacements {
		core.Annotate(replacement.NodeClaim, v1alpha2.AnnotationPriceBackOff, backOff)
	}
	saving := pricing.FromPerHour(command.EstimatedSavings())
	move := &runningMove{first: command.Candidates[0], began: now, saving: saving, currency: m.catalog.Currency()}
	from, to := Describe(*command)
	move.summary = fmt.Sprintf("%s at %s with %s, which saves %s",
		from, pricing.FromPerHour(command.SourceCost()).Format(move.currency), to, move.saving.Format(move.currency))
	for _, c := range command.Candidates {
		m.recorder.Publish(kube.Normal(c.NodeClaim, "Rebalancing", "Replacing "+move.summary))
	}
	// A series must exist before it rises, or Prometheus misses the first increase.
	m.meter.Add(ctx, ports.RebalancingSavings, 0, move.labels())
	m.running.Store(move.first.NodePool.Name, move)
	return nil
}

func (r *runningMove) labels() map[string]string {
	return map[string]string{"nodepool": r.first.NodePool.Name, "currency": r.currency}
}

// ReportOutcomes reports each move that core's queue has finished with.
func (m *Moves) ReportOutcomes(ctx context.Context) {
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
			m.meter.Add(ctx, ports.RebalancingSavings, move.saving.PerHour(), move.labels())
			m.recorder.Publish(move.event(kube.Normal(move.first.NodePool, "Rebalanced", "Replaced "+move.summary)))
		default:
			m.recorder.Publish(move.event(kube.Warning(move.first.NodePool, "RebalancingFailed",
				"Could not replace "+move.summary+"; the old nodes stay, and are tried again later; see the events of the new NodeClaims")))
		}
		m.running.Delete(pool)
	}
}

// event keeps two moves of one NodePool from counting as the same event.
func (r *runningMove) event(event events.Event) events.Event {
	event.DedupeValues = []string{r.first.ProviderID(), r.began.String()}
	return event
}
