package trace

import (
	"context"
	"fmt"
	"math"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/ingest"
)

// Coverage says how much of what the gateway did the log holds. Its counts ignore sample weights.
type Coverage struct {
	// Logged attempts have a row of their own. Recovered ones were inferred from the policy and the gaps in time.
	Logged    int64 `json:"logged_attempts"`
	Recovered int64 `json:"recovered_attempts"`
	// Opaque counts the requests whose rows may hide further attempts, of which nothing could be recovered.
	Opaque int64 `json:"requests_that_may_hide_attempts"`
	// Rejections were refused by the gateway itself. They are not calls to a provider.
	Rejections int64 `json:"gateway_rejections"`
	// Share is Logged over all attempts. It is unknown when some requests are opaque.
	Share figure.Number `json:"logged_share"`
	// Advice is the one step that would make the log show more.
	Advice string `json:"advice,omitempty"`

	// guessed is set when the recovery had no policy to go by.
	guessed bool
}

// Complete reports whether every attempt has its own row, as far as the log shows.
func (c Coverage) Complete() bool { return c.Recovered == 0 && c.Opaque == 0 }

// String says what an incomplete log hides, and what to do about it.
func (c Coverage) String() string {
	text := "the log has a row for each attempt"
	switch {
	case c.Recovered > 0:
		text = fmt.Sprintf("the log hides %d of %d attempts, which were inferred", c.Recovered, c.Logged+c.Recovered)
		if c.guessed {
			text += " (the gateway's config would give a closer count)"
		}
		if c.Opaque > 0 {
			text += fmt.Sprintf("; requests that may hide more: %d", c.Opaque)
		}
	case c.Opaque > 0:
		text = fmt.Sprintf("%d of the requests may hide attempts, so providers may look healthier than they were", c.Opaque)
	}
	if c.Advice != "" {
		text += "; " + c.Advice
	}
	return text
}

func (c *Coverage) count(q *request) {
	for i := range q.attempts {
		if q.attempts[i].recovered {
			c.Recovered++
		} else {
			c.Logged++
		}
	}
	if c.Rejections += int64(q.rejections); q.opaque {
		c.Opaque++
	}
}

// finish draws what follows from the counts.
func (c *Coverage) finish(ctx context.Context, store *ingest.Store, guessed bool) (err error) {
	c.guessed = guessed
	if c.Share = figure.Number(figure.Ratio(float64(c.Logged), float64(c.Logged+c.Recovered))); c.Complete() {
		return nil
	}
	if c.Advice, err = store.Advice(ctx); err != nil {
		return err
	}
	if c.Opaque > 0 {
		c.Share = figure.Number(math.NaN())
	}
	if c.Advice == "" {
		c.Advice = "log one row for each attempt"
	}
	return nil
}

// Lacking reports whether the log hides enough to be worth a warning. Any export cuts through a few requests at its edges.
func (c Coverage) Lacking() bool {
	const few = 0.001
	return c.Recovered > 0 || float64(c.Opaque) > few*float64(c.Logged)
}
