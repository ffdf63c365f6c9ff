// Package disruption puts the provider's rules around core's disruption methods: filters of candidates, and checks of commands.
package disruption

import (
	"context"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/drain"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/rebalancing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
)

// Config is what the rules need together. Each is given only its own part.
type Config struct {
	Clock clock.Clock
	// Client shows every pod as it is, unlike the Planner's.
	Client         client.Client
	Planner        provisioning.Planner
	Judge          purchase.Tracker
	Recorder       events.Recorder
	Snapshots      snapshot.Source
	CircuitBreaker *CircuitBreaker
	Teardowns      *fleet.TeardownTimes
	Moves          *Moves
	// BillingPeriod is 0 if no node is held, and TTL is 0 if that timer is off.
	BillingPeriod billing.Period
	TTL           time.Duration
}

// Methods returns core's methods and ours in the order in which core tries them, each behind its rules.
func Methods(core []coredisruption.Method, c Config) (methods []coredisruption.Method) {
	planner := c.Planner
	var (
		breaker   = eachCandidate(c.CircuitBreaker.allowsCandidate)
		protect   = protector{clock: c.Clock, client: c.Client, recorder: c.Recorder, successors: drain.Successors{Clock: c.Clock, Client: c.Client}}
		protected = eachCandidate(protect.allowsCandidate)
		reserved  = eachCandidate(isNotReserved)
		hold      = c.newBillingHold()
		headroom  = headroom{instanceTypes: planner.InstanceTypes, recorder: c.Recorder}

		spotOnly       = spotOnlyCheck(planner.InstanceTypes)
		stillProtected = eachCommand(protect.allowsCommand)
		successors     = eachCommand(protect.canStartSuccessors)
		packed         = eachCommand(replacements{planner}.pack)
		purchases      = eachCommand(purchaseCheck{recorder: c.Recorder, purchases: c.Judge, instanceTypes: planner.InstanceTypes}.allows)
	)
	add := func(method coredisruption.Method, filters []filter, checks []check) {
		methods = append(methods, newChain(method, filters, checks, c.Clock, planner.Cluster, c.Snapshots))
	}
	// Rebalancing comes before consolidation. That would replace nodes with one large node, which rebalancing would then replace again.
	of := byReason(core)
	for _, repair := range of[karpv1.DisruptionReasonUnhealthy] {
		add(repair,
			[]filter{eachCandidate(isInitialized), breaker, protected, eachCandidate(headroom.allowsStatic)},
			[]check{headroom.report, spotOnly, packed, purchases})
	}
	if c.TTL > 0 {
		add(ttlMethod{clock: c.Clock, cluster: planner.Cluster, recorder: c.Recorder, ttl: c.TTL}, []filter{breaker, protected}, nil)
	}
	for _, emptiness := range of[karpv1.DisruptionReasonEmpty] {
		add(emptiness, []filter{reserved, breaker, protected, hold.due}, nil)
	}
	for _, drift := range withExpiry(of[karpv1.DisruptionReasonDrifted], c.Clock, c.Client) {
		add(drift,
			[]filter{breaker, protected, eachCandidate(protect.isNotForcedEarly), eachCandidate(headroom.allowsStatic)},
			[]check{headroom.report, spotOnly, stillProtected, successors, packed, eachCommand(passOnDaemonSets), purchases})
	}
	add(c.newRebalancing(hold),
		[]filter{reserved, breaker, protected},
		[]check{stillProtected, successors, purchases, eachCommand(c.Moves.begin)})
	for _, consolidation := range of[karpv1.DisruptionReasonUnderutilized] {
		add(consolidation,
			[]filter{reserved, breaker, protected, hold.due},
			[]check{spotOnly, eachCommand(hold.isInTime), stillProtected, successors, purchases})
	}
	return methods
}

func newChain(method coredisruption.Method, filters []filter, checks []check, clk clock.PassiveClock, cluster *state.Cluster, snapshots snapshot.Source) *chain {
	return &chain{Method: method, filters: filters, checks: checks, clock: clk, cluster: cluster, snapshots: snapshots, refusedAt: map[string]time.Time{}}
}

func byReason(methods []coredisruption.Method) map[karpv1.DisruptionReason][]coredisruption.Method {
	groups := map[karpv1.DisruptionReason][]coredisruption.Method{}
	for _, method := range methods {
		groups[method.Reason()] = append(groups[method.Reason()], method)
	}
	return groups
}

func (c Config) newBillingHold() billingHold {
	p := c.Planner
	return billingHold{
		clock: c.Clock, client: c.Client, cluster: p.Cluster, recorder: c.Recorder, period: c.BillingPeriod, teardowns: c.Teardowns,
		release: quotaRelease{clock: c.Clock, client: p.Client, cluster: p.Cluster, provisioner: p.Provisioner, recorder: c.Recorder, instanceTypes: p.InstanceTypes},
	}
}

func (c Config) newRebalancing(hold billingHold) coredisruption.Method {
	return &rebalanceMethod{
		finder: rebalancing.Finder{Clock: c.Clock, Recorder: c.Recorder, Planner: c.Moves.Planner, Snapshots: c.Snapshots},
		queue:  c.Moves.Queue, moves: c.Moves, hold: hold, emptySearches: map[string]emptySearch{},
	}
}

// isNotReserved is a filter. A reserved node looks empty until its pods arrive.
func isNotReserved(_ context.Context, _ round, c *coredisruption.Candidate) (bool, error) {
	return reservation.OfNode(c.StateNode) == "", nil
}

// isInitialized is a filter for repair. A node that is still starting is not unhealthy, and the liveness controller has its deadlines.
func isInitialized(_ context.Context, _ round, c *coredisruption.Candidate) (bool, error) {
	return nodeclaim.Initialized(c.NodeClaim), nil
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
