package upcloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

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
