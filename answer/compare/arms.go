package compare

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/internal/phrase"
	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/routing"
)

// mixFields are the log's fields that a canary's arms are balanced on.
var mixFields = []string{"organization", "workspace", "application", "environment"}

// Arm is the requests that one policy version served.
type Arm struct {
	Version string
	*analysis.Inputs
	// Unnamed says why the requests that name no arm spoil the comparison, if they do.
	Unnamed string
}

// ReadArms reads a canary's arms from a store, each as a log of its own. If known,
// o.Current is the baseline's policy and o.Candidates holds the candidate's.
func ReadArms(ctx context.Context, store *ingest.Store, o analysis.Options, arms ingest.Arms) (b, c Arm, err error) {
	unnamed, err := store.SelectArms(ctx, arms, o.Since, o.Until)
	if err != nil {
		return b, c, err
	}
	o.By = mixFields
	if b, err = readArm(ctx, store, o, arms.Names[0]); err != nil {
		return b, c, err
	}
	// The same policy names both arms' workloads, and the baseline's prices bill both.
	current := o.Current
	if o.Current = nil; len(b.Candidates) > 0 {
		o.Current, o.Candidates = b.Candidates[0], nil
	} else if current != nil {
		o.Candidates = []*routing.Policy{b.Current}
	}
	if c, err = readArm(ctx, store, o, arms.Names[1]); err != nil || unnamed.Requests == 0 {
		return b, c, err
	}
	text := fmt.Sprintf("%s requests from while the canary ran have no %s, and are in neither arm; %s of them failed",
		phrase.Count(unnamed.Requests), arms.Field, phrase.Count(unnamed.Failed))
	// A gateway may drop the tags of a call that fails. Both arms would then look better than they are.
	if 2*unnamed.Failed > unnamed.Requests && 10*unnamed.Failed > unnamed.FailedInArms {
		c.Unnamed = text + ". Log the arm on failed calls too, or give each arm a log of its own."
	} else {
		note := warning.Serious.Of("%s", text)
		b.Warnings, c.Warnings = append(b.Warnings, note), append(c.Warnings, note)
	}
	return b, c, nil
}

func readArm(ctx context.Context, store *ingest.Store, o analysis.Options, version string) (arm Arm, err error) {
	arm.Version, o.PolicyVersion = version, version
	if arm.Inputs, err = analysis.Read(ctx, store, o); err != nil {
		return arm, err
	}
	// An arm that got no answer at all has no model, and is still to be judged.
	if err = arm.Fit(); errors.Is(err, model.ErrNoAnswers) {
		err = nil
	}
	return arm, err
}

// Warnings returns both arms' warnings, marking those that only one has.
func Warnings(baseline, candidate Arm) (all warning.List) {
	arms := [2]Arm{baseline, candidate}
	for side, arm := range arms {
		for _, w := range arm.Warnings {
			if !slices.Contains(arms[1-side].Warnings, w) {
				w.Text, w.Subject = arm.Version+": "+w.Text, strings.TrimSpace(w.Subject+" in "+arm.Version)
			}
			all = append(all, w)
		}
	}
	return all
}

// FullTraffic returns the baseline arm scaled up to both arms' volume: the traffic that a rollout divides.
func FullTraffic(baseline, candidate Arm) (*model.Model, error) {
	var served [2]float64
	for side, arm := range []Arm{baseline, candidate} {
		for i, q := range arm.Trace.Requests {
			if at := q.Arrival.UTC(); !at.Before(baseline.Window.From) && !at.After(baseline.Window.To) {
				served[side] += arm.Trace.WeightOf(i)
			}
		}
	}
	full, err := baseline.Model.Scaled(1 + served[1]/served[0])
	if err == nil {
		full.Traffic().Groups = baseline.Model.Traffic().Groups // the added requests bring the other arm's part of the fixed cost
	}
	return full, err
}
