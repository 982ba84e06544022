package bucket

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/hindcast/hindcast/ingest/remote"
)

// The clients' own retries are off. They do not take up a body that was cut, AWS's ignores
// Retry-After and gives up when its quota is spent, and each would end after another time.
const (
	maxTries  = 6 // in a row that gain nothing, unless the service asks for patience
	firstWait = 100 * time.Millisecond
	maxWait   = 5 * time.Second
)

// retry calls try until it succeeds or more tries are of no use. Its waits add up to the stall time at most.
func (b *Bucket) retry(ctx context.Context, doing action, key string, try func(context.Context, *exchange) error) error {
	var waited time.Duration
	var stalledBefore bool
	for tries, backoff := 1, firstWait; ; tries, backoff = tries+1, min(2*backoff, maxWait) {
		watched, watch := b.address.Watch(ctx)
		x := &exchange{watch: watch}
		err := watch.End(try(context.WithValue(watched, exchangeKey{}, x), x))
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		if x.gained {
			tries, backoff, waited = 1, firstWait, 0
		}
		wait := max(backoff/2+rand.N(backoff/2), x.retryAfter())
		again := x.throttled() || x.mayPass() && tries < maxTries
		if _, stalled := errors.AsType[remote.StallError](err); stalled {
			// Among a million requests one may hang, while the server is well.
			again, stalledBefore, wait = b.transport.answered.Load() && !stalledBefore, true, 0
		}
		if waited += wait; !again || waited > b.address.Stall {
			return fmt.Errorf("%s: %w", b.URL(key), b.explain(doing, x, err))
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (x *exchange) throttled() bool {
	return x.status == http.StatusTooManyRequests || x.status == http.StatusServiceUnavailable
}

// mayPass reports whether the same request could fare better.
func (x *exchange) mayPass() bool {
	if x.err != nil {
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](x.err)
		return !untrusted
	}
	return x.status == http.StatusRequestTimeout || x.status >= http.StatusInternalServerError && x.status != http.StatusNotImplemented
}

func (x *exchange) retryAfter() time.Duration {
	text := x.header.Get("Retry-After")
	if at, err := http.ParseTime(text); err == nil {
		return time.Until(at)
	}
	seconds, _ := strconv.ParseInt(text, 10, 32) // without one, the backoff holds
	return time.Duration(seconds) * time.Second
}
