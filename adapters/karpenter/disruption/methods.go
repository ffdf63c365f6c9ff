// Package disruption puts the provider's rules around core's disruption methods: filters of candidates, and checks of commands.
package disruption

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/rebalancing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
)

// Rules is what the controller and a preview both put around core's methods.
type Rules struct {
	clock clock.Clock
	// client shows every pod as it is, unlike the Stack's.
	client        client.Client
	recorder      events.Recorder
	stack         *core.Stack
	planner       provisioning.Planner
	instanceTypes *instancetype.Provider
	snapshots     snapshot.Source
}

func NewRules(
	clk clock.Clock, kubeClient client.Client, recorder events.Recorder, stack *core.Stack, planner provisioning.Planner,
	instanceTypes *instancetype.Provider, snapshots snapshot.Source,
) *Rules {
	return &Rules{clk, kubeClient, recorder, stack, planner, instanceTypes, snapshots}
}

// Methods returns core's methods and ours in the order in which core tries them, each behind its rules.
func (r *Rules) Methods(
	ofCore []coredisruption.Method, rebalance *rebalancing.Method, moves *rebalancing.Moves,
	circuitBreaker *CircuitBreaker, hold *BillingHold, tracker *purchase.Tracker, ttl billing.TTL,
) (methods core.Methods) {
	var (
		protect  = protector{clock: r.clock, client: r.client, recorder: r.recorder}
		headroom = headroom{instanceTypes: r.instanceTypes, recorder: r.recorder}

		breaker   = eachCandidate(circuitBreaker.allowsCandidate)
		protected = eachCandidate(protect.allowsCandidate)
		reserved  = eachCandidate(r.isNotReserved)

		spotOnly       = spotOnlyCheck(r.instanceTypes)
		stillProtected = eachCommand(protect.allowsCommand)
		successors     = eachCommand(protect.canStartSuccessors)
		packed         = eachCommand(replacements{r.stack, r.planner}.pack)
		lands          = eachCommand(landing{r.stack, r.instanceTypes, r.planner, r.recorder}.allows)
		purchases      = eachCommand(purchaseCheck{recorder: r.recorder, purchases: tracker, instanceTypes: r.instanceTypes}.allows)
	)
	beginMove := func(ctx context.Context, _ round, command *coredisruption.Command) (bool, error) {
		return true, moves.Begin(ctx, command)
	}

	of := lo.GroupBy(ofCore, coredisruption.Method.Reason)
	methods = append(methods, r.wrap(
		[]filter{eachCandidate(isInitialized), breaker, protected, eachCandidate(headroom.allowsStatic)},
		[]check{headroom.report, spotOnly, packed, lands, purchases},
		of[karpv1.DisruptionReasonUnhealthy]...)...)
	if ttl > 0 {
		lifetime := ttlMethod{clock: r.clock, stack: r.stack, recorder: r.recorder, ttl: time.Duration(ttl)}
		methods = append(methods, r.wrap([]filter{breaker, protected}, nil, lifetime)...)
	}
	return slices.Concat(
		methods,
		r.wrap([]filter{reserved, breaker, protected, hold.due}, []check{purchases}, of[karpv1.DisruptionReasonEmpty]...),
		r.wrap(
			[]filter{breaker, protected, eachCandidate(protect.isNotForcedEarly), eachCandidate(headroom.allowsStatic)},
			[]check{headroom.report, spotOnly, stillProtected, successors, packed, lands, eachCommand(passOnDaemonSets), purchases},
			withExpiry(of[karpv1.DisruptionReasonDrifted], r.clock, r.client)...),
		// Rebalancing comes before consolidation. That would replace nodes with one large node, which rebalancing would then replace again.
		r.wrap([]filter{reserved, breaker, protected}, []check{stillProtected, successors, lands, purchases, eachCommand(beginMove)}, rebalance),
		r.wrap(
			[]filter{reserved, breaker, protected, hold.due},
			[]check{spotOnly, eachCommand(hold.isInTime), eachCommand(hold.isWorthMoving), stillProtected, successors, lands, purchases},
			of[karpv1.DisruptionReasonUnderutilized]...),
	)
}

// PreviewMethods is Methods without repair, and without the rules that only delay a command.
func (r *Rules) PreviewMethods(ofCore []coredisruption.Method, rebalance coredisruption.Method, prices rebalancing.MoveCheck) core.Methods {
	moves := moveCheck{prices, r.recorder}
	protect := protector{clock: r.clock, client: r.client, recorder: r.recorder, ignoresDelays: true}
	protected := eachCandidate(protect.allowsCandidate)
	spotOnly := spotOnlyCheck(r.instanceTypes)
	lands := eachCommand(landing{r.stack, r.instanceTypes, r.planner, r.recorder}.allows)
	of := lo.GroupBy(ofCore, coredisruption.Method.Reason)
	return slices.Concat(
		r.wrap([]filter{protected}, nil, of[karpv1.DisruptionReasonEmpty]...),
		r.wrap(
			[]filter{protected, eachCandidate(protect.isNotForcedEarly)},
			[]check{spotOnly, eachCommand(replacements{r.stack, r.planner}.pack), lands},
			withExpiry(of[karpv1.DisruptionReasonDrifted], r.clock, r.client)...),
		r.wrap([]filter{protected}, []check{lands}, rebalance),
		r.wrap(
			[]filter{protected, moves.candidates},
			[]check{spotOnly, eachCommand(moves.allows), eachCommand(protect.allowsCommand), lands},
			of[karpv1.DisruptionReasonUnderutilized]...),
	)
}

func (r *Rules) wrap(filters []filter, checks []check, methods ...coredisruption.Method) (wrapped core.Methods) {
	for _, method := range methods {
		wrapped = append(wrapped, core.InPlaceOf(method, &chain{
			Method: method, filters: filters, checks: checks,
			clock: r.clock, stack: r.stack, snapshots: r.snapshots, refusedAt: map[string]time.Time{},
		}))
	}
	return wrapped
}

// isNotReserved is a filter. A reserved node looks empty until its pods arrive. Those of an abandoned replacement never do.
func (r *Rules) isNotReserved(_ context.Context, _ round, c *coredisruption.Candidate) bool {
	return !reservation.IsReserved(c.Labels()) || r.stack.IsAbandoned(c.NodeClaim)
}

// isInitialized is a filter for repair. A node that is still starting is not unhealthy, and the liveness controller has its deadlines.
func isInitialized(_ context.Context, _ round, c *coredisruption.Candidate) bool {
	return nodeclaim.Initialized(c.NodeClaim)
}

// withinBudgets keeps the first candidates of each NodePool, as many as its budget allows.
func withinBudgets(candidates []*coredisruption.Candidate, budgets map[string]int) (kept []*coredisruption.Candidate) {
	taken := map[string]int{}
	for _, c := range candidates {
		if pool := c.NodePool.Name; taken[pool] < budgets[pool] {
			taken[pool]++
			kept = append(kept, c)
		}
	}
	return kept
}
