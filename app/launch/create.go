package launch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/join"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/launchpolicy"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

var errNotLookedUp = errors.New("a server is created only after Find has shown that the NodeClaim has none")

// Create makes the server of a NodeClaim for which Find found none.
func (l *Launcher) Create(ctx context.Context, lookup Lookup, request Request) (Result, error) {
	if !lookup.confirmedAbsent {
		return Result{}, errNotLookedUp
	}
	if len(request.Candidates) == 0 {
		return Result{}, ErrNoPlan
	}
	credential, err := l.config.Credentials.Issue(ctx, lookup.claim)
	if err != nil {
		return Result{}, fmt.Errorf("%w: %w", ErrBlocked, &fault.Error{Kind: fault.NoCredential, Operation: "issue a join credential", Detail: err.Error()})
	}
	if launchpolicy.KeepsFailing(lookup.lastAttempt) {
		l.config.Unavailable.MarkUnavailableIn(request.Scope, lookup.lastAttempt.Plan, backoff.CreateKeepsFailing)
	}
	c := &creation{Config: l.config, claim: lookup.claim, request: request, credential: credential, attempt: lookup.lastAttempt, earlier: lookup.lastAttempt}
	answer := c.tryPlans(ctx)
	for _, plan := range c.rejections.InvalidPlans(answer.outcome) {
		c.Unavailable.MarkUnavailableIn(request.Scope, plan, backoff.Of(fault.Invalid))
	}

	result := Result{Rejections: c.refusals()}
	switch answer.outcome {
	case launchpolicy.Created:
		result.Server = answer.server
		result.RootDisk, _ = c.Owner.RootDisk(answer.server, c.claim)
		result.Attempt = c.attempt
		result.Admission = c.admission
		return result, nil
	case launchpolicy.Rejected:
		return result, errors.Join(answer.err, c.undo(ctx))
	default:
		// A server may exist. The attempt and the token stay, so that the next Find waits for it and creates no second one.
		return result, answer.err
	}
}

// creation is the state of one call to Create.
type creation struct {
	Config

	claim      server.Claim
	request    Request
	credential join.Credential
	// attempt is the one that is recorded on the NodeClaim. earlier is the one that was recorded before this call.
	attempt, earlier server.Attempt
	admission        spend.Admission
	rejections       launchpolicy.Rejections
}

// createResult is the result of one or more create requests.
type createResult struct {
	outcome launchpolicy.Outcome
	server  server.Server
	err     error
	// action is what the policy says to do about err. It is zero unless a create request failed.
	action launchpolicy.Action
}

func rejected(err error) createResult { return createResult{outcome: launchpolicy.Rejected, err: err} }

// recordAndSend sends one create request, and only after the attempt is stored on the NodeClaim.
func (c *creation) recordAndSend(ctx context.Context, candidate Candidate) createResult {
	userData, err := c.UserData.Render(c.request.node(c.claim, candidate, c.credential))
	if err != nil {
		return rejected(fmt.Errorf("writing the user data: %w", err))
	}
	target := c.request.Target
	attempt := server.Attempt{
		Began: time.Now(), TokenID: c.credential.TokenID, Template: c.request.template(candidate), Hash: target.Hash(candidate.Plan),
		Plan: candidate.Plan.Name, Unanswered: launchpolicy.Unanswered(c.earlier, candidate.Plan.Name),
	}
	if attempt.Template != target.Template.ID {
		attempt.InPlaceOf = target.Template.ID
	}
	if err := c.Attempts.Replace(ctx, c.claim, c.attempt, attempt); err != nil {
		return rejected(err)
	}
	c.attempt = attempt

	// The settling time counts from Began, so the request must not be sent later than that allows for.
	ctx, cancel := context.WithDeadline(ctx, attempt.Began.Add(server.CreateTimeout))
	defer cancel()
	created, err := c.Servers.CreateServer(ctx, c.request.serverSpec(c.Owner, c.claim, candidate, userData))
	outcome := launchpolicy.OutcomeOf(err)
	if outcome == launchpolicy.Created {
		return createResult{outcome: outcome, server: created}
	}
	if outcome == launchpolicy.Rejected {
		c.rejections = append(c.rejections, launchpolicy.Rejection{Plan: candidate.Plan.Name, Err: err})
	}
	return createResult{outcome: outcome, err: err, action: launchpolicy.For(err).Action}
}

// undo releases the spend, revokes the token and removes the attempt. It is called only when no server can exist.
func (c *creation) undo(ctx context.Context) error {
	c.cancelSpend()
	revokeErr := c.Credentials.Revoke(ctx, c.credential.TokenID)
	removeErr := c.Attempts.Replace(ctx, c.claim, c.attempt, server.Attempt{})
	return errors.Join(revokeErr, removeErr)
}

func (c *creation) refusals() (refusals []Refusal) {
	for _, rejection := range c.rejections {
		refusals = append(refusals, Refusal(rejection))
	}
	return refusals
}
