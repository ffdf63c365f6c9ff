package nodeclaim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// maxKeptReads is above the number of launches that are usually between Last and Replace at one time.
const maxKeptReads = 512

// Attempts implements ports.Attempts with an annotation on the NodeClaim.
type Attempts struct {
	live   client.Reader
	writer client.Writer
	// lastRead holds the NodeClaims that Last has read, by UID, until Replace patches them.
	lastRead *lru.Cache
}

func NewAttempts(live kube.LiveReader, writer client.Writer) Attempts {
	return Attempts{live, writer, lru.New(maxKeptReads)}
}

// Last implements ports.Attempts.
func (a Attempts) Last(ctx context.Context, id server.Claim) (server.Attempt, error) {
	claim, err := getLive(ctx, a.live, id)
	if err != nil {
		return server.Attempt{}, err
	}
	a.lastRead.Add(id.UID, claim)
	return Attempt(claim)
}

// Replace implements ports.Attempts.
func (a Attempts) Replace(ctx context.Context, id server.Claim, previous, next server.Attempt) error {
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		claim, err := a.takeLastReadOrGet(ctx, id)
		if err != nil {
			return err
		}
		current, err := Attempt(claim)
		switch {
		case err != nil:
			return err
		case EncodeAttempt(current) != EncodeAttempt(previous):
			return errors.New("another controller is launching this NodeClaim")
		case !next.Began.IsZero() && (!claim.DeletionTimestamp.IsZero() || claim.Status.ProviderID != ""):
			// Core works from a cached copy. A server made now would have no NodeClaim.
			return errors.New("the NodeClaim has already been deleted or launched")
		}
		stored := claim.DeepCopy()
		delete(claim.Annotations, v1alpha2.AnnotationLaunchAttempt)
		if !next.Began.IsZero() {
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha2.AnnotationLaunchAttempt, EncodeAttempt(next))
		}
		return a.writer.Patch(ctx, claim, kube.LockedPatch(stored))
	})
	if err != nil {
		return fmt.Errorf("recording the launch attempt: %w", err)
	}
	return nil
}

// takeLastReadOrGet saves a request. If the copy is out of date, the patch conflicts, and the retry reads the NodeClaim.
func (a Attempts) takeLastReadOrGet(ctx context.Context, id server.Claim) (*karpv1.NodeClaim, error) {
	kept, _ := a.lastRead.Get(id.UID)
	a.lastRead.Remove(id.UID)
	if claim, isKept := kept.(*karpv1.NodeClaim); isKept {
		return claim.DeepCopy(), nil
	}
	return getLive(ctx, a.live, id)
}

func getLive(ctx context.Context, live client.Reader, id server.Claim) (*karpv1.NodeClaim, error) {
	claim := &karpv1.NodeClaim{}
	if err := live.Get(ctx, client.ObjectKey{Name: id.Name}, claim); err != nil {
		return nil, fmt.Errorf("reading NodeClaim %s: %w", id.Name, err)
	}
	if string(claim.UID) != id.UID {
		return nil, fmt.Errorf("NodeClaim %s has been replaced by another of that name", id.Name)
	}
	return claim, nil
}

// Attempt returns the launch attempt that is recorded on a NodeClaim, or the zero value.
func Attempt(claim *karpv1.NodeClaim) (server.Attempt, error) {
	text, ok := claim.Annotations[v1alpha2.AnnotationLaunchAttempt]
	if !ok {
		return server.Attempt{}, nil
	}
	var stored server.Attempt
	if err := json.Unmarshal([]byte(text), &stored); err != nil {
		return server.Attempt{}, fmt.Errorf("annotation %s is malformed; delete the NodeClaim (%w)", v1alpha2.AnnotationLaunchAttempt, err)
	}
	return stored, nil
}

// EncodeAttempt is the value of v1alpha2.AnnotationLaunchAttempt. It is empty for the zero value.
func EncodeAttempt(attempt server.Attempt) string {
	if attempt.Began.IsZero() {
		return ""
	}
	attempt.Began = attempt.Began.UTC()
	encoded, _ := json.Marshal(attempt) //nolint:errchkjson // Only a year past 9999 could fail.
	return string(encoded)
}

// OrdinaryTemplate is the template that the NodeClass had for plans without a GPU when the node was launched or taken over.
func OrdinaryTemplate(claim *karpv1.NodeClaim) cluster.TemplateID {
	attempt, _ := Attempt(claim)
	return cmp.Or(attempt.InPlaceOf, cluster.TemplateID(cmp.Or(claim.Status.ImageID, claim.Annotations[v1alpha2.AnnotationAdoptedTemplate])))
}

// Requester is the user as whom the NodeClaim's kubelet requests its certificate. It is empty before any launch.
func Requester(claim *karpv1.NodeClaim) string {
	switch attempt, _ := Attempt(claim); {
	case attempt.Began.IsZero():
		return ""
	case attempt.TokenID != "":
		return "system:bootstrap:" + attempt.TokenID
	}
	return "system:node:" + Identity(claim).Hostname()
}

// Approval is the message with which we approve the certificate request of the NodeClaim's node.
func Approval(claim *karpv1.NodeClaim) string { return "Matches NodeClaim " + claim.Name }
