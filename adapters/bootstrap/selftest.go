package bootstrap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/join"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/secret"
)

const (
	// resultMaxAge is how long a certain result is used.
	resultMaxAge = time.Hour
	// firstRetestInterval applies after the API server has not accepted a token. It doubles up to resultMaxAge.
	firstRetestInterval = time.Minute
	// maxUnauthorized is how many answers may say that the new token is unknown: about 20 s of them.
	// Answers are counted and not seconds, so that a slow API server gets more time.
	maxUnauthorized = 100
	selfTestTimeout = 2 * time.Minute
	// testTokenLifetime is longer than the self-test, in which an expired token would look like a refused one.
	testTokenLifetime = selfTestTimeout + time.Minute
)

var (
	errTokensForbidden = errors.New("bootstrap tokens do not work on this cluster")
	// errTokenUnknown is uncertain: tokens may be turned off, or the API server may be slow to load a new one.
	errTokenUnknown = errors.New("the API server did not accept a bootstrap token")
)

// selfTest finds out whether nodes can join with a bootstrap token. A certificate cannot be
// revoked, so it is chosen only after a refusal, and never after a temporary failure.
type selfTest struct {
	tokens tokens
	// clientFor returns a client that authenticates with a token.
	clientFor func(token secret.Text) (kubernetes.Interface, error)

	running singleflight.Group
	last    atomic.Pointer[selfTestResult]
}

type selfTestResult struct {
	method    join.Method
	expiresAt time.Time
	// retestInterval is zero unless the result is uncertain.
	retestInterval time.Duration
}

// method returns the last result if that is still valid. Otherwise all callers share one new test.
func (s *selfTest) method(ctx context.Context) (join.Method, error) {
	results := s.running.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), selfTestTimeout)
		defer cancel()
		return s.lastOrRun(ctx)
	})
	select {
	case result := <-results:
		method, _ := result.Val.(join.Method)
		return method, result.Err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (s *selfTest) lastOrRun(ctx context.Context) (join.Method, error) {
	last := cmp.Or(s.last.Load(), &selfTestResult{})
	if time.Now().Before(last.expiresAt) {
		return last.method, nil
	}
	next := &selfTestResult{method: join.Certificate}
	switch err := s.run(ctx); {
	case err == nil:
		next.method = join.Token
	case errors.Is(err, errTokenUnknown):
		next.retestInterval = min(max(2*last.retestInterval, firstRetestInterval), resultMaxAge)
		log.FromContext(ctx).Info("nodes will join by certificate", "reason", err.Error(), "retest-after", next.retestInterval.String())
	case errors.Is(err, errTokensForbidden):
		log.FromContext(ctx).Info("nodes will join by certificate", "reason", err.Error())
	default:
		return "", err
	}
	next.expiresAt = time.Now().Add(cmp.Or(next.retestInterval, resultMaxAge))
	s.last.Store(next)
	return next.method, nil
}

// run creates a token and, as that token, asks whether it may do everything that a kubelet does.
func (s *selfTest) run(ctx context.Context) error {
	credential, err := s.tokens.issue(ctx, "Tests whether tokens work", testTokenLifetime, nil)
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return fmt.Errorf("%w: %w", errTokensForbidden, err)
	}
	if err != nil {
		return err
	}
	// The token expires soon and can join no node, so a failure to delete it is not an error.
	defer func() { _ = s.tokens.revoke(ctx, credential.TokenID) }()

	asToken, err := s.clientFor(credential.Token)
	if err != nil {
		return err
	}
	for _, verb := range []string{"create", "get", "list", "watch"} {
		if err := checkAccess(ctx, asToken, verb); err != nil {
			return err
		}
	}
	return nil
}

func checkAccess(ctx context.Context, asToken kubernetes.Interface, verb string) error {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Group: certificatesv1.GroupName, Resource: "certificatesigningrequests"},
	}}
	reviews := asToken.AuthorizationV1().SelfSubjectAccessReviews()
	answer, err := reviews.Create(ctx, review, metav1.CreateOptions{})
	for answers := 1; apierrors.IsUnauthorized(err) && answers < maxUnauthorized; answers++ {
		time.Sleep(pollInterval)
		answer, err = reviews.Create(ctx, review, metav1.CreateOptions{})
	}
	switch {
	case apierrors.IsUnauthorized(err):
		return errTokenUnknown
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w: %w", errTokensForbidden, err)
	case err != nil:
		return err
	case !answer.Status.Allowed:
		return fmt.Errorf("%w: group %s may not %s certificate requests", errTokensForbidden, TokenGroup, verb)
	}
	return nil
}
