package apiserver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// latency is the delay of each request, and of each event of a watch. It makes caches lag, as they do on a real cluster.
const latency = 5 * time.Millisecond

// request is a parsed HTTP request.
type request struct {
	actor       Actor
	method      string
	kind        *kind
	key         client.ObjectKey
	subresource string
	query       url.Values
	header      http.Header
	body        []byte
}

// Transport serves the requests of one client. Once life has ended, every request and watch fails, as if that client had been killed.
func (s *Server) Transport(life context.Context, actor Actor) http.RoundTripper {
	return RoundTripFunc(func(sent *http.Request) (*http.Response, error) {
		r, err := s.parse(actor, sent)
		if err != nil {
			return nil, err
		}
		time.Sleep(latency)
		if err := errors.Join(life.Err(), sent.Context().Err()); err != nil {
			return nil, err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if r.query.Get("watch") == "true" {
			events, err := s.watch(life, sent.Context(), r)
			return r.respond(events, err), nil
		}
		result, err := s.handle(r)
		if err != nil {
			return r.respond(nil, err), nil
		}
		return r.respond(r.format().body(result), nil), nil
	})
}

// RoundTripFunc is a function as an http.RoundTripper.
type RoundTripFunc func(*http.Request) (*http.Response, error)

// RoundTrip calls the function.
func (f RoundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// parse reads a path of the form /api/v1 or /apis/GROUP/VERSION, then [/namespaces/NAMESPACE]/RESOURCE[/NAME[/SUBRESOURCE]].
// It panics for a resource that is not served, because an informer would wait for that silently and for ever.
func (s *Server) parse(actor Actor, sent *http.Request) (r request, err error) {
	r = request{actor: actor, method: sent.Method, query: sent.URL.Query(), header: sent.Header}
	rest := strings.TrimPrefix(sent.URL.Path, "/")
	next := func() (segment string) {
		segment, rest, _ = strings.Cut(rest, "/")
		return segment
	}
	var resource schema.GroupVersionResource
	if next() == "apis" {
		resource.Group = next()
	}
	resource.Version = next()
	resource.Resource = next()
	if resource.Resource == "namespaces" && strings.Contains(rest, "/") {
		r.key.Namespace = next()
		resource.Resource = next()
	}
	r.key.Name = next()
	r.subresource = next()
	r.kind = s.byResource[resource]
	if r.kind == nil {
		panic("the simulated Kubernetes API does not serve " + sent.URL.Path)
	}
	if sent.Body != nil {
		r.body, err = io.ReadAll(sent.Body)
	}
	return r, err
}

func (r request) respond(body io.ReadCloser, err error) *http.Response {
	code := http.StatusOK
	if err != nil {
		failure, isStatus := errors.AsType[*apierrors.StatusError](err)
		if !isStatus {
			failure = apierrors.NewBadRequest(err.Error())
		}
		code = int(failure.ErrStatus.Code)
		body = r.format().body(asObject(failure.ErrStatus))
	}
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {string(r.format())}}, Body: body}
}

func asObject(status metav1.Status) runtime.Object {
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return &status
}

// format is a media type.
type format string

const (
	formatJSON     = format(runtime.ContentTypeJSON)
	formatProtobuf = format(runtime.ContentTypeProtobuf)
)

// format is JSON for a client that asks for metadata alone. That accepts whole objects too.
func (r request) format() format {
	preferred, _, _ := strings.Cut(r.header.Get("Accept"), ",")
	if r.kind.crd == nil && preferred == runtime.ContentTypeProtobuf {
		return formatProtobuf
	}
	return formatJSON
}

var protobufEncoder = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

// encode cannot fail for an object of Kubernetes' own types.
func (f format) encode(object runtime.Object) []byte {
	if f == formatProtobuf {
		return lo.Must(runtime.Encode(protobufEncoder, object))
	}
	return lo.Must(json.Marshal(object))
}

func (f format) body(object runtime.Object) io.ReadCloser {
	return io.NopCloser(bytes.NewReader(f.encode(object)))
}
