// Package bootstrap issues each new node a join credential that is valid only
// for its own name, and revokes it after the node has joined.
package bootstrap

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	tokenapi "k8s.io/cluster-bootstrap/token/api"
	tokenutil "k8s.io/cluster-bootstrap/token/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/join"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/secret"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

const (
	// TokenGroup is the group of the bootstrap tokens. It may request certificates, but Kubernetes does not approve them automatically.
	TokenGroup = "system:bootstrappers:karpenter-upcloud"
	// CredentialLifetime is longer than core's registration timeout of 15 minutes.
	CredentialLifetime = 20 * time.Minute
)

// tokens needs only to create and delete Secrets. Permission to read them would
// expose every Secret in kube-system.
type tokens struct{ api kubernetes.Interface }

func (t tokens) issue(ctx context.Context, description string, lifetime time.Duration, owners []metav1.OwnerReference) (join.Credential, error) {
	token, err := tokenutil.GenerateBootstrapToken()
	if err != nil {
		return join.Credential{}, fmt.Errorf("generating a bootstrap token: %w", err)
	}
	id, password, _ := strings.Cut(token, ".")
	_, err = t.api.CoreV1().Secrets(metav1.NamespaceSystem).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: tokenutil.BootstrapTokenSecretName(id), Labels: managedByUs(), OwnerReferences: owners},
		Type:       tokenapi.SecretTypeBootstrapToken,
		StringData: map[string]string{
			tokenapi.BootstrapTokenIDKey:               id,
			tokenapi.BootstrapTokenSecretKey:           password,
			tokenapi.BootstrapTokenDescriptionKey:      description,
			tokenapi.BootstrapTokenExpirationKey:       time.Now().Add(lifetime).UTC().Format(time.RFC3339),
			tokenapi.BootstrapTokenUsageAuthentication: "true",
			tokenapi.BootstrapTokenExtraGroupsKey:      TokenGroup,
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return join.Credential{}, fmt.Errorf("storing a bootstrap token in kube-system: %w", err)
	}
	return join.Credential{TokenID: id, Token: secret.New(token)}, nil
}

func (t tokens) revoke(ctx context.Context, id string) error {
	if !tokenutil.IsValidBootstrapTokenID(id) {
		return nil
	}
	err := t.api.CoreV1().Secrets(metav1.NamespaceSystem).Delete(ctx, tokenutil.BootstrapTokenSecretName(id), metav1.DeleteOptions{})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting bootstrap token %s: %w", id, err)
	}
	return nil
}

func managedByUs() map[string]string {
	return map[string]string{"app.kubernetes.io/managed-by": "karpenter-upcloud"}
}

// OwnedBy makes Kubernetes delete an object with its NodeClaim, even if this process has stopped.
func OwnedBy(claim server.Claim) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "karpenter.sh/v1", Kind: "NodeClaim", Name: claim.Name, UID: types.UID(claim.UID)}}
}
