package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/ingest"
)

// windowFlags are --since and --until. A zero time is no limit.
type windowFlags struct {
	since, until time.Time
	// now is set when --since counts back from it.
	now time.Time
}

// register adds the flags. Their help begins with what is kept, such as "keep requests".
func (w *windowFlags) register(cmd *cobra.Command, keep string) {
	now := time.Now().UTC().Truncate(time.Second)
	cmd.Flags().Func("since", keep+" from this `time` on: 2026-03-01, 2026-03-01T09:30 (UTC), or 24h or 7d before now", func(text string) error {
		if _, ok := parseAge(text); ok {
			w.now = now
		}
		return timeOrAgeInto(&w.since, now)(text)
	})
	cmd.Flags().Func("until", keep+" before this `time`", timeOrAgeInto(&w.until, now))
}

func (w *windowFlags) check() error {
	if !w.since.IsZero() && !w.until.IsZero() && !w.since.Before(w.until) {
		return fmt.Errorf("--since %s is not before --until %s", w.since.Format(time.RFC3339), w.until.Format(time.RFC3339))
	}
	return nil
}

// explainEmpty replaces the error of a window without requests with one that gives its times,
// and those of the log if the store holds all of it.
func (w *windowFlags) explainEmpty(ctx context.Context, err error, store *ingest.Store, wholeLog bool) error {
	if !errors.Is(err, trace.ErrEmptyWindow) {
		return err
	}
	var when []string
	if !w.since.IsZero() {
		when = append(when, "since "+w.since.Format(time.RFC3339))
	}
	if !w.until.IsZero() {
		when = append(when, "before "+w.until.Format(time.RFC3339))
	}
	err = fmt.Errorf("%w arrived %s", trace.ErrNoRequests, strings.Join(when, " and "))
	if !wholeLog {
		return fmt.Errorf("%w; leave out --since and --until to see what the log covers", err)
	}
	first, last, spanErr := store.Span(ctx)
	if spanErr != nil || first.IsZero() {
		return cmp.Or(spanErr, fmt.Errorf("%w: the store has no start times; leave out --since and --until", err))
	}
	return fmt.Errorf("%w; the store covers %s to %s", err, first.Format(time.RFC3339), last.Format(time.RFC3339))
}

func timeOrAgeInto(t *time.Time, now time.Time) func(string) error {
	return func(text string) error {
		if age, ok := parseAge(text); ok {
			*t = now.Add(-age)
		} else if err := timeInto(t)(text); err != nil {
			return fmt.Errorf("%w, or a length of time before now, as in 90m, 24h, 1.5d or 2w", err)
		}
		return nil
	}
}

// A capital M is left out, since it may be meant for months.
var agePart = regexp.MustCompile(`^(\d+(?:\.\d+)?|\.\d+)([smhdwSHDW])`)

var ageUnits = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour, "w": 7 * 24 * time.Hour}

// parseAge reads a length of time such as 24h or 1d12h. A minus sign before it means the same: ago.
func parseAge(text string) (age time.Duration, ok bool) {
	const oldest = 100 * 365 * 24 * time.Hour
	if text = strings.TrimSpace(text); strings.EqualFold(text, "now") {
		return 0, true
	}
	sum := 0.0
	for text = strings.TrimPrefix(text, "-"); text != "" || !ok; ok = true {
		part := agePart.FindStringSubmatch(text)
		if part == nil {
			return 0, false
		}
		n, err := strconv.ParseFloat(part[1], 64)
		if sum += n * float64(ageUnits[strings.ToLower(part[2])]); err != nil || sum > float64(oldest) {
			return 0, false
		}
		text = text[len(part[0]):]
	}
	return time.Duration(sum).Round(time.Millisecond), true
}
