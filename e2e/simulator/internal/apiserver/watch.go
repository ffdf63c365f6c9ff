package apiserver

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// watcher is the body of the response to a watch. It never times out.
type watcher struct {
	matches func(client.Object) bool
	format  format
	unread  bytes.Reader

	mu      sync.Mutex
	arrived *sync.Cond
	queue   []event
	closed  bool
	// release ends the wait for the client's death.
	release func() bool
}

type event struct {
	due   time.Time
	frame []byte
}

// watch keeps no history. A client that has missed a change is told to list again.
func (s *Server) watch(life, call context.Context, r request) (io.ReadCloser, error) {
	matches, err := r.selector()
	if err != nil {
		return nil, err
	}
	w := &watcher{matches: matches, format: r.format()}
	w.arrived = sync.NewCond(&w.mu)
	from, _ := strconv.Atoi(r.query.Get("resourceVersion"))
	isStreamingList := r.query.Get("sendInitialEvents") == "true"
	if isStreamingList || from == 0 {
		for _, object := range r.kind.sorted(matches) {
			w.send(w.format.frame(watch.Added, object))
		}
	} else if from < r.kind.changedAt {
		return nil, apierrors.NewResourceExpired("too old resource version")
	}
	if isStreamingList {
		w.send(w.format.frame(watch.Bookmark, r.kind.endOfList(s.version)))
	}
	w.release = context.AfterFunc(life, w.end)
	context.AfterFunc(call, func() { _ = w.Close() })
	r.kind.watchers = append(r.kind.watchers, w)
	return w, nil
}

func (k *kind) endOfList(version int) client.Object {
	bookmark := k.newObject()
	bookmark.GetObjectKind().SetGroupVersionKind(k.gvk)
	bookmark.SetResourceVersion(strconv.Itoa(version))
	bookmark.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
	return bookmark
}

// notify sends a change to the watchers. For each, an object is added when it begins to match, and deleted when it ceases to.
func (k *kind) notify(change Change) {
	type encoding struct {
		eventType watch.EventType
		format    format
	}
	frames := map[encoding][]byte{}
	k.watchers = slices.DeleteFunc(k.watchers, func(w *watcher) (isClosed bool) {
		eventType, object := change.as(w.matches)
		if object == nil {
			return w.isClosed()
		}
		key := encoding{eventType, w.format}
		if frames[key] == nil {
			frames[key] = w.format.frame(eventType, k.atLastChange(object))
		}
		w.send(frames[key])
		return w.isClosed()
	})
}

func (c Change) as(matches func(client.Object) bool) (watch.EventType, client.Object) {
	matched := c.Before != nil && matches(c.Before)
	switch {
	case c.After != nil && matches(c.After) && matched:
		return watch.Modified, c.After
	case c.After != nil && matches(c.After):
		return watch.Added, c.After
	case matched:
		return watch.Deleted, c.Before
	}
	return "", nil
}

// atLastChange gives a deleted object the resource version of its deletion.
func (k *kind) atLastChange(object client.Object) client.Object {
	version := strconv.Itoa(k.changedAt)
	if object.GetResourceVersion() != version {
		object = copyOf(object)
		object.SetResourceVersion(version)
	}
	return object
}

func (f format) frame(eventType watch.EventType, object client.Object) []byte {
	if f == formatJSON {
		return fmt.Appendf(nil, "{\"type\":%q,\"object\":%s}\n", eventType, f.encode(object))
	}
	message := lo.Must((&metav1.WatchEvent{Type: string(eventType), Object: runtime.RawExtension{Raw: f.encode(object)}}).Marshal())
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...) //nolint:gosec // No object has 4 GiB.
}

func (w *watcher) send(frame []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue = append(w.queue, event{time.Now().Add(latency), frame})
	w.arrived.Signal()
}

func (w *watcher) Read(p []byte) (int, error) {
	if w.unread.Len() == 0 {
		next, isOpen := w.next()
		if !isOpen {
			return 0, io.EOF
		}
		time.Sleep(time.Until(next.due))
		w.unread.Reset(next.frame)
	}
	return w.unread.Read(p)
}

func (w *watcher) next() (next event, isOpen bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.queue) == 0 && !w.closed {
		w.arrived.Wait()
	}
	if w.closed {
		return event{}, false
	}
	next = w.queue[0]
	w.queue = w.queue[1:]
	return next, true
}

func (w *watcher) isClosed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.closed
}

func (w *watcher) end() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	w.arrived.Signal()
}

func (w *watcher) Close() error {
	w.release()
	w.end()
	return nil
}
