package core

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

// laggingClient reads one Node from a cache that the test moves, and counts the patches that it sends.
type laggingClient struct {
	client.Client

	cached  *corev1.Node
	patches int
}

func newLaggingClient(t *testing.T) *laggingClient {
	t.Helper()
	c := &laggingClient{Client: fake.NewFakeClient(), cached: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node", UID: "uid"}}}
	require.NoError(t, c.Create(t.Context(), c.cached))
	return c
}

func (c *laggingClient) Get(_ context.Context, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	c.cached.DeepCopyInto(object.(*corev1.Node))
	return nil
}

func (c *laggingClient) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	c.patches++
	return c.Client.Patch(ctx, object, patch, options...)
}

func label(ctx context.Context, writer client.Writer, stored *corev1.Node, value string) (*corev1.Node, error) {
	node := stored.DeepCopy()
	node.Labels = map[string]string{"step": value}
	return node, writer.Patch(ctx, node, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
}

func TestAPatchFromAVersionThatHasConflictedIsNotSentAgain(t *testing.T) {
	api := newLaggingClient(t)
	versions := newVersionClient(api, clocktesting.NewFakeClock(time.Now()))
	current, err := label(t.Context(), api.Client, api.cached, "another writer")
	require.NoError(t, err)

	for range 3 {
		_, err := label(t.Context(), versions, api.cached, "stale")
		assert.True(t, apierrors.IsConflict(err))
	}
	_, err = label(t.Context(), versions, current, "current")
	require.NoError(t, err)

	assert.Equal(t, 2, api.patches)
	unlocked := api.cached.DeepCopy()
	unlocked.Spec.Unschedulable = true
	assert.NoError(t, versions.Patch(t.Context(), unlocked, client.MergeFrom(api.cached)), "a patch with no lock applies to any version")
}

func TestAnObjectIsNotFoundWhileItsCachedCopyLacksAWrite(t *testing.T) {
	api := newLaggingClient(t)
	versions := newVersionClient(api, clocktesting.NewFakeClock(time.Now()))
	read := func() error {
		return currentOnlyClient{versions}.Get(t.Context(), client.ObjectKey{Name: "node"}, &corev1.Node{})
	}
	require.NoError(t, read())

	written, err := label(t.Context(), versions, api.cached, "first")
	require.NoError(t, err)

	assert.True(t, apierrors.IsNotFound(read()))
	api.cached = written
	assert.NoError(t, read())
}
