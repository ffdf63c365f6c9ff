package core

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// versionMemory is longer than a cache usually lags. After it, a write from a stale copy only costs a request.
const versionMemory = time.Minute

// versionClient keeps core from repeating its writes while the cache lags. In a large burst, those requests made the lag grow.
type versionClient struct {
	client.Client

	// These map a UID to a resource version: the last that a patch has produced, and the last on which a patch has conflicted.
	written, conflicted *expiring.Expiring
}

func newVersionClient(next client.Client, clk clock.Clock) versionClient {
	return versionClient{Client: next, written: expiring.NewExpiringWithClock(clk), conflicted: expiring.NewExpiringWithClock(clk)}
}

func (c versionClient) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	return c.track(object, patch, func() error { return c.Client.Patch(ctx, object, patch, options...) })
}

func (c versionClient) Status() client.SubResourceWriter {
	return versionStatusWriter{SubResourceWriter: c.Client.Status(), versions: c}
}

type versionStatusWriter struct {
	client.SubResourceWriter

	versions versionClient
}

func (w versionStatusWriter) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.SubResourcePatchOption) error {
	return w.versions.track(object, patch, func() error { return w.SubResourceWriter.Patch(ctx, object, patch, options...) })
}

var errOutOfDate = errors.New("the cached copy is known to be out of date")

// track does not send a patch that the API server is certain to refuse.
func (c versionClient) track(object client.Object, patch client.Patch, send func() error) error {
	base := object.GetResourceVersion()
	if conflicted, _ := c.conflicted.Get(object.GetUID()); conflicted == base && isLocked(patch, object) {
		return apierrors.NewConflict(schema.GroupResource{}, object.GetName(), errOutOfDate)
	}
	err := send()
	switch {
	case object.GetUID() == "":
	case err == nil:
		c.written.Set(object.GetUID(), object.GetResourceVersion(), versionMemory)
	case apierrors.IsConflict(err):
		c.conflicted.Set(object.GetUID(), base, versionMemory)
	}
	return err
}

// isLocked reports whether a patch names the version that it must apply to.
func isLocked(patch client.Patch, object client.Object) bool {
	data, err := patch.Data(object)
	var sent metav1.PartialObjectMetadata
	return err == nil && json.Unmarshal(data, &sent) == nil && sent.ResourceVersion == object.GetResourceVersion()
}

// currentOnlyClient does not find an object whose cached copy lacks one of core's writes.
// A reconcile that reads through it ends at once, and the event of that write starts the next.
type currentOnlyClient struct{ versionClient }

func (c currentOnlyClient) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if err := c.Client.Get(ctx, key, object, options...); err != nil {
		return err
	}
	written, isKnown := c.written.Get(object.GetUID())
	if !isKnown {
		return nil
	}
	if order, err := resourceversion.CompareResourceVersion(object.GetResourceVersion(), written.(string)); err == nil && order < 0 {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	return nil
}
