package launch

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/join"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// maxTries bounds one call, as all scaling waits while a claim has no server.
// The plans tried are then avoided, so the next claim goes on down the list.
const maxTries = 4

// Refusal is a plan that UpCloud would not sell.
type Refusal struct {
	Plan string
	Err  error
}

// purchase is one walk down an order's offers.
type purchase struct {
	Config

	claim      server.Claim
	order      Order
	credential join.Credential
	// recorded is the attempt that stands on the claim.
	recorded server.Attempt
	// outstanding is set while an order that was sent has no definite answer.
	outstanding bool
	refusals    []Refusal
}

func (l *Launcher) purchase(ctx context.Context, claim server.Claim, order Order, last server.Attempt) (Result, error) {
	credential, err := l.config.Credentials.Issue(ctx, claim)
	if err != nil {
		return Result{}, err
	}
	p := purchase{Config: l.config, claim: claim, order: order, credential: credential, recorded: last}
	created, err := p.walk(ctx)
	if err != nil {
		if !p.outstanding {
			err = errors.Join(err, p.withdraw(ctx))
		}
		return Result{}, err
	}
	// Another plan worked, so whatever was wrong with the earlier ones was their own.
	for _, refusal := range p.refusals {
		p.Stock.Avoid(refusal.Plan)
	}
	disk, _ := p.Owner.RootDisk(created, claim)
	return Result{Server: created, RootDisk: disk, Attempt: p.recorded, Refusals: p.refusals}, nil
}

func (p *purchase) walk(ctx context.Context) (server.Server, error) {
	for _, o := range p.order.Offers {
		if len(p.refusals) == maxTries {
			break
		}
		if slices.Contains(p.Stock.Avoided(), o.Plan.Name) {
			continue // Another claim has just been refused it.
		}
		created, err := p.try(ctx, o)
		switch {
		case errors.Is(err, fault.SoldOut), errors.Is(err, fault.OverQuota):
			p.Stock.Avoid(o.Plan.Name)
		case errors.Is(err, fault.Invalid):
			// The fault may be the plan's or the class's. The next plan will tell.
		case err != nil && !fault.IsTransient(err):
			return server.Server{}, fmt.Errorf("%w: %w", ErrRefused, err)
		default:
			return created, err
		}
		p.refusals = append(p.refusals, Refusal{o.Plan.Name, err})
	}
	return server.Server{}, p.exhausted()
}

func (p *purchase) exhausted() error {
	if len(p.refusals) == 0 {
		return ErrNoPlan
	}
	var plans []string
	for _, refusal := range p.refusals {
		if errors.Is(refusal.Err, fault.Invalid) {
			return fmt.Errorf("%w: %w", ErrRefused, refusal.Err)
		}
		plans = append(plans, refusal.Plan)
	}
	return fmt.Errorf("%w: UpCloud refused %v: %w", ErrNoPlan, plans, p.refusals[len(p.refusals)-1].Err)
}

func (p *purchase) try(ctx context.Context, o offer.Offer) (server.Server, error) {
	spec, err := p.spec(o)
	if err != nil {
		return server.Server{}, err
	}
	attempt := server.Attempt{
		Began: time.Now(), TokenID: p.credential.TokenID, Template: spec.Template, Hash: p.order.Target.Hash(o.Plan),
	}
	if err := p.Attempts.Replace(ctx, p.claim, p.recorded, attempt); err != nil {
		return server.Server{}, err
	}
	p.recorded = attempt

	// The settling time counts from Began, so the order must not go out later than it allows for.
	ctx, cancel := context.WithDeadline(ctx, attempt.Began.Add(server.CreateTimeout))
	defer cancel()
	created, err := p.Servers.CreateServer(ctx, spec)
	p.outstanding = err != nil && !fault.HadNoEffect(err)
	return created, err
}

// withdraw undoes the preparations once it is certain that they led to no server.
func (p *purchase) withdraw(ctx context.Context) error {
	return errors.Join(
		p.Credentials.Revoke(ctx, p.credential.TokenID),
		p.Attempts.Replace(ctx, p.claim, p.recorded, server.Attempt{}),
	)
}

func (p *purchase) spec(o offer.Offer) (server.Spec, error) {
	target := p.order.Target
	kubelet := target.Class.Kubelet
	kubelet.Capacity = o.Node.Settings
	if len(kubelet.ClusterDNS) == 0 {
		kubelet.ClusterDNS = []netip.Addr{target.ClusterDNS}
	}
	userData, err := p.UserData.Render(join.Node{
		Name:         p.claim.Hostname(),
		ControlPlane: p.order.ControlPlane,
		Credential:   p.credential,
		Network:      target.Cluster.NetworkCIDR,
		Labels:       p.order.Labels(o),
		Taints:       p.order.Taints,
		Kubelet:      kubelet,
		UserData:     target.Class.UserData,
	})
	if err != nil {
		return server.Spec{}, fmt.Errorf("writing the user data: %w", err)
	}
	serverLabels, diskLabels := p.Owner.Label(p.claim, target.Class.ServerLabels)
	return server.Spec{
		Hostname:   p.claim.Hostname(),
		Zone:       target.Cluster.Zone,
		Plan:       o.Plan.Name,
		Labels:     serverLabels,
		Template:   target.Template.ID,
		Disk:       o.Disk,
		DiskLabels: diskLabels,
		NetworkID:  target.Cluster.NetworkID,
		Interfaces: target.Class.Interfaces(target.Cluster),
		GroupID:    target.Class.ServerGroupID,
		SSHKeys:    target.Class.SSHKeys,
		UserData:   userData,
	}, nil
}
