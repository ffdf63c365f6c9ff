package upcloud

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/time/rate"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/secret"
)

const (
	// UpCloud publishes no rate limit. Any limit is shared with the account's CSI driver and cloud controller. The
	// burst is two calls for each node of the largest cluster. Launches have a limit of their own on the calls at once.
	requestsPerSecond = 20
	requestBurst      = 400

	retries      = 3
	minRetryWait = 500 * time.Millisecond
	maxRetryWait = 5 * time.Second
	// readTimeout cancels a hung call early enough to retry it. A slow API, at 20 s a call, still works.
	readTimeout = 30 * time.Second
	// maxPause caps Retry-After, so that one very large value cannot block all API calls indefinitely.
	maxPause = 5 * time.Minute
)

type sendOnceKey struct{}

// sendOnce marks a request that must not be retried automatically.
func sendOnce(ctx context.Context) context.Context {
	return context.WithValue(ctx, sendOnceKey{}, true)
}

// router sends requests with retries, except those marked by sendOnce.
type router struct{ retrying, once *http.Client }

func (r router) Do(request *http.Request) (*http.Response, error) {
	client := r.retrying
	if request.Context().Value(sendOnceKey{}) != nil {
		client = r.once
	}
	return client.Do(request) //nolint:gosec // The operator chooses the address.
}

func newHTTPClient(config Config) router {
	shared := &throttle{limiter: rate.NewLimiter(requestsPerSecond, requestBurst)}
	client := func(answerTimeout time.Duration) *http.Client {
		next := config.Transport
		if next == nil {
			next = network(answerTimeout)
		}
		return &http.Client{
			Transport: &transport{next: next, throttle: shared, token: config.Token, userAgent: config.UserAgent},
			// Following a redirect would send the token elsewhere, or send a create request twice.
			CheckRedirect: refuseRedirect,
		}
	}
	retrying := (&retryablehttp.Client{
		HTTPClient:   client(readTimeout),
		RetryMax:     retries,
		RetryWaitMin: minRetryWait,
		RetryWaitMax: maxRetryWait,
		CheckRetry:   shouldRetry,
		Backoff:      backoff,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}).StandardClient()
	retrying.CheckRedirect = refuseRedirect
	return router{retrying: retrying, once: client(0)}
}

func refuseRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

func network(answerTimeout time.Duration) *http.Transport {
	return &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout:   10 * time.Second,
		ResponseHeaderTimeout: answerTimeout,
		// Keep this short. If a create request is sent on a connection that the server has just closed, its outcome is
		// unknown.
		IdleConnTimeout:     4 * time.Second,
		MaxIdleConnsPerHost: requestsPerSecond,
	}
}

func shouldRetry(ctx context.Context, response *http.Response, err error) (bool, error) {
	if errors.Is(err, errThrottled) {
		return false, nil
	}
	return retryablehttp.DefaultRetryPolicy(ctx, response, err)
}

// backoff is exponential, with jitter. The throttle handles Retry-After, and applies it to all calls.
func backoff(least, most time.Duration, attempt int, _ *http.Response) time.Duration {
	wait := min(least<<attempt, most)
	return wait/2 + rand.N(wait/2) //nolint:gosec // Jitter does not need secure random numbers.
}

// transport authenticates and rate-limits each attempt.
type transport struct {
	next      http.RoundTripper
	throttle  *throttle
	token     func() secret.Text
	userAgent string
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.throttle.wait(request.Context()); err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+t.token().Reveal())
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", t.userAgent)
	response, err := t.next.RoundTrip(request)
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		t.throttle.pause(retryAfter(response.Header.Get("Retry-After")))
	}
	return response, err
}

var errThrottled = errors.New("throttled by the rate limit or by UpCloud's Retry-After")

// throttle is the rate limit, and the pause that UpCloud last asked for.
type throttle struct {
	limiter *rate.Limiter

	mu          sync.Mutex
	pausedUntil time.Time
}

func (t *throttle) pause(wait time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if until := time.Now().Add(min(wait, maxPause)); until.After(t.pausedUntil) {
		t.pausedUntil = until
	}
}

func (t *throttle) pauseLeft() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Until(t.pausedUntil)
}

// wait blocks until a request may be sent. It fails immediately if the call's deadline would pass first. It
// checks the pause again after the limiter, because a pause may begin while the call is queued.
func (t *throttle) wait(ctx context.Context) error {
	for {
		if left := t.pauseLeft(); left > 0 {
			if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < left {
				return fmt.Errorf("%w for another %s", errThrottled, left.Round(time.Second))
			}
			select {
			case <-ctx.Done():
				return errThrottled
			case <-time.After(left):
			}
		}
		if t.limiter.Wait(ctx) != nil {
			return errThrottled
		}
		if t.pauseLeft() <= 0 {
			return nil
		}
	}
}

// retryAfter parses a Retry-After header, as seconds or as a date. It returns 0 for any other value.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseInt(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date)
	}
	return 0
}
