package apiserver

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	"k8s.io/cluster-bootstrap/util/secrets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// authenticate accepts a valid bootstrap token. A client with no token is an administrator.
func (s *Server) authenticate(r request) (user string, groups []string, _ error) {
	token, hasToken := strings.CutPrefix(r.header.Get("Authorization"), "Bearer ")
	if !hasToken {
		return string(r.actor), []string{"system:masters"}, nil
	}
	id, password, _ := strings.Cut(token, ".")
	key := client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: bootstrapapi.BootstrapTokenSecretPrefix + id}
	secret, exists := s.kindOf(&corev1.Secret{}).objects[key].(*corev1.Secret)
	if !exists || secrets.GetData(secret, bootstrapapi.BootstrapTokenSecretKey) != password || secrets.HasExpired(secret, time.Now()) {
		return "", nil, apierrors.NewUnauthorized("the bootstrap token is not valid")
	}
	groups, err := secrets.GetGroups(secret)
	return bootstrapapi.BootstrapUserPrefix + id, append(groups, "system:authenticated"), err
}
