package analysis

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/internal/phrase"
	"github.com/hindcast/hindcast/internal/warning"
)

// checkMatches says which requests a policy has no workload for.
func (o *Options) checkMatches(log *trace.Log) (warnings warning.List, err error) {
	for _, p := range o.query().Policies() {
		missing, left, all, dropped := map[string]bool{}, 0, 0, false
		for i, g := range log.Trace.Groups {
			requests := log.Counts[i].Requests
			if all += requests; requests > 0 && trace.WorkloadOf(p, g) == nil {
				missing[g.Workload], dropped = true, dropped || o.Current == nil || trace.WorkloadOf(o.Current, g) != nil
				left += requests
			}
		}
		switch {
		case left == 0:
		case o.MeasureOnly:
			warnings.Add(warning.Caution.About(p.File, "%s has no workload for %s; those requests are measured without a policy", p.File, phrase.List(missing)))
		case left == all:
			return nil, p.Errorf("workloads", "none matches a request of the log, which has %s; %s", phrase.List(missing),
				o.Keys.Either("rename a workload, or give it `match`", "check that this config wrote the log, or log the name that callers ask for as workload"))
		default:
			weight, fate := warning.Serious, "are replayed as the log shows them to be served"
			if dropped {
				weight, fate = warning.Grave, "fail under it; to leave them out, use --workload"
			}
			warnings.Add(weight.About(p.File, "%s has no workload for %s; those %d of %d requests %s", p.File, phrase.List(missing), left, all, fate))
		}
	}
	return warnings, nil
}

func (in *Inputs) untimedWarnings() (warnings warning.List) {
	if n := total(in.Counts).Untimed; n > 0 && !in.opts.MeasureOnly && len(in.Trace.Requests) > 0 {
		warnings.Add(warning.Serious.Of("%d requests have no start time and are not replayed; if they are a benchmark run, name it with --evidence", n))
	}
	return warnings
}

func (in *Inputs) contradictionWarnings(found []string) (warnings warning.List) {
	if in.Inferred && len(found) > 0 {
		warnings.Add(warning.Serious.Of("no one policy explains the whole log, so what rests on the inferred one is rough: %s; name the real policy, or keep to a period with --since and --until", found[0]))
		return warnings
	}
	weight := warning.Grave // every what-if starts from a policy that the gateway does not seem to run
	if in.opts.MeasureOnly {
		weight = warning.Serious
	}
	var quotable []string // a replay that does not give back a workload's log names its first
	for _, own := range in.Contradictions {
		quotable = append(quotable, own[0])
	}
	for _, text := range found {
		w := weight.About("", "the log contradicts %s: %s", cmp.Or(in.Current.File, "the policy"), text)
		if i := slices.IndexFunc(quotable, func(gist string) bool { return strings.HasSuffix(text, gist) }); i >= 0 {
			w.Gist = quotable[i]
		}
		warnings = append(warnings, w)
	}
	return warnings
}

// coverageWarnings says when the log covers much less time than its first and last requests span, and when it hides attempts.
func (in *Inputs) coverageWarnings() (warnings warning.List) {
	const mostly = 0.95
	covered, span := in.Trace.Covered().Duration(), in.Window.Duration()
	if in.TracedShare == 1 && in.Trace.Stretches == nil && covered > 0 && float64(covered) < mostly*float64(span) {
		warnings.Add(warning.Caution.Of("the log has a gap or a stray timestamp, so rates are taken over the %.1f hours that it covers, not all the time from %s to %s",
			covered.Hours(), in.Window.From.Format(time.DateTime), in.Window.To.Format(time.DateTime)))
	}
	if in.Coverage.Lacking() {
		weight := warning.Caution
		if in.Coverage.Opaque > 0 { // nothing was inferred in their place
			weight = warning.Serious
		}
		warnings.Add(weight.Of("%s", in.Coverage))
	}
	return warnings
}
