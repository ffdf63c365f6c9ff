// Package upcloud implements the UpCloud ports over the generated API client.
package upcloud

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/secret"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/openapi/upcloudapi"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

const (
	// callTimeout covers a call with all its retries.
	callTimeout = 60 * time.Second
	// maxResponseBytes is eight times the largest known response, the prices of all zones.
	maxResponseBytes = 16 << 20
)

// Config is what a Client needs.
type Config struct {
	// URL ends in the API version, as in https://api.upcloud.com/1.3.
	URL string
	// Token is called for every request, so that a rotated token takes effect at once.
	Token     func() secret.Text
	UserAgent string
	Tracer    ports.Tracer
	Meter     ports.Meter
	// Transport replaces the network, if set.
	Transport http.RoundTripper
}

// Client talks to UpCloud. It is safe for concurrent use, and all its calls share one rate limit.
type Client struct {
	api          *upcloudapi.Client
	token        func() secret.Text
	tracer       ports.Tracer
	meter        ports.Meter
	tokenRefused atomic.Bool
	// omissions holds, as a []string for each kind of response, what the latest one had that could not be read.
	omissions sync.Map
}

// NewClient returns a Client. It does not call the API.
func NewClient(config Config) (*Client, error) {
	api, err := upcloudapi.NewClient(config.URL, upcloudapi.WithHTTPClient(newHTTPClient(config)))
	if err != nil {
		return nil, fmt.Errorf("setting up the UpCloud client: %w", err)
	}
	return &Client{api: api, token: config.Token, tracer: config.Tracer, meter: config.Meter}, nil
}

// TokenRefused implements ports.Accounts.
func (c *Client) TokenRefused() bool { return c.tokenRefused.Load() }

// operation is one call to the API.
type operation struct {
	name string
	// resource is the UUID that the call is about, if any.
	resource string
	timeout  time.Duration
	// sent is secret text in the request, which an error response might quote.
	sent secret.Text
	send func(context.Context) (*http.Response, error)
}

type editor = upcloudapi.RequestEditorFn

func withoutArguments(name string, call func(context.Context, ...editor) (*http.Response, error)) operation {
	return operation{name: name, send: func(ctx context.Context) (*http.Response, error) { return call(ctx) }}
}

func byID[ID ~string](name string, id ID, call func(context.Context, string, ...editor) (*http.Response, error)) operation {
	send := func(ctx context.Context) (*http.Response, error) { return call(ctx, string(id)) }
	return operation{name: name, resource: string(id), send: send}
}

func withBody[ID ~string, Body any](
	name string, id ID, body Body, call func(context.Context, string, Body, ...editor) (*http.Response, error),
) operation {
	send := func(ctx context.Context) (*http.Response, error) { return call(ctx, string(id), body) }
	return operation{name: name, resource: string(id), send: send}
}

// read makes the call and converts the response. convert must reject valid JSON that is not the requested
// resource, so that `{}` is never treated as an empty result.
func read[Answer, Result any](ctx context.Context, c *Client, op operation, convert func(Answer) (Result, error)) (Result, error) {
	var result Result
	err := c.do(ctx, op, func(body []byte) error {
		parsed, err := parse(body)
		if err != nil {
			return err
		}
		result, err = decodeWith(parsed, convert)
		return err
	})
	return result, err
}

// write makes a call and ignores the body of a successful response.
func (c *Client) write(ctx context.Context, op operation) error {
	return c.do(ctx, op, func([]byte) error { return nil })
}

func (c *Client) do(ctx context.Context, op operation, accept func(body []byte) error) error {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(op.timeout, callTimeout))
	defer cancel()
	return c.tracer.Trace(ctx, "upcloud: "+op.name, map[string]string{"upcloud.resource": op.resource}, func(ctx context.Context) error {
		status := "none"
		var failure *fault.Error
		if response, err := op.send(ctx); err != nil {
			failure = transportError(err)
		} else {
			status = strconv.Itoa(response.StatusCode)
			failure = receive(response, accept)
			_ = response.Body.Close()
		}
		c.meter.Count(ctx, ports.APICalls, map[string]string{"operation": op.name, "code": status})
		if failure == nil {
			c.tokenRefused.Store(false)
			return nil
		}
		if failure.Kind == fault.BadToken {
			c.tokenRefused.Store(true)
		}
		c.meter.Count(ctx, ports.APIErrors, map[string]string{"operation": op.name, "kind": string(failure.Kind), "code": failure.Code})
		failure.Operation = op.name
		failure.Detail = scrub(failure.Detail, c.token(), op.sent)
		return failure
	})
}

func receive(response *http.Response, accept func(body []byte) error) *fault.Error {
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes+1))
	switch {
	case err != nil:
		return &fault.Error{Kind: fault.Outage, Detail: "the response was truncated: " + err.Error()}
	case len(body) > maxResponseBytes:
		return &fault.Error{Kind: fault.Outage, Detail: "the response is larger than " + strconv.Itoa(maxResponseBytes>>20) + " MiB"}
	case response.StatusCode >= http.StatusMultipleChoices:
		return responseError(response.StatusCode, body)
	}
	if err := accept(body); err != nil {
		// A body that is not JSON is cut off, or a proxy's.
		return &fault.Error{Kind: fault.Outage, Unreadable: json.Valid(body), Detail: err.Error()}
	}
	return nil
}
