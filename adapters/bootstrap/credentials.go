package bootstrap

import (
	"context"
	"fmt"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/join"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/secret"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// Credentials implements ports.Credentials.
type Credentials struct {
	method   join.Method
	api      kubernetes.Interface
	selfTest *selfTest
}

// NewCredentials returns Credentials that join nodes by the given method.
func NewCredentials(method join.Method, api kubernetes.Interface, config *rest.Config) *Credentials {
	clientFor := func(token secret.Text) (kubernetes.Interface, error) {
		asToken := rest.AnonymousClientConfig(config)
		asToken.BearerToken = token.Reveal()
		return kubernetes.NewForConfig(asToken)
	}
	return &Credentials{method: method, api: api, selfTest: &selfTest{tokens: tokens{api}, clientFor: clientFor}}
}

// Issue implements ports.Credentials.
func (c *Credentials) Issue(ctx context.Context, claim server.Claim) (join.Credential, error) {
	method := c.method
	if method == join.Auto {
		tested, err := c.selfTest.method(ctx)
		if err != nil {
			return join.Credential{}, fmt.Errorf("testing whether bootstrap tokens work: %w", err)
		}
		method = tested
	}
	if method == join.Certificate {
		return issueCertificate(ctx, c.api, claim)
	}
	return tokens{c.api}.issue(ctx, "Joins node "+claim.Hostname(), CredentialLifetime, OwnedBy(claim))
}

// Revoke implements ports.Credentials.
func (c *Credentials) Revoke(ctx context.Context, tokenID string) error {
	return tokens{c.api}.revoke(ctx, tokenID)
}
