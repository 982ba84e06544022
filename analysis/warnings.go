package analysis

import (
	"cmp"
	"fmt"
	"time"

	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/internal/phrase"
)

// checkMatches says which requests a policy has no workload for.
func (o *Options) checkMatches(log *trace.Log) (warnings phrase.Warnings, err error) {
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
			warnings.Add("%s has no workload for %s; those requests are measured without a policy", p.File, phrase.List(missing))
		case left == all:
			return nil, p.Errorf("workloads", "none matches a request of the log, which has %s; rename a workload, or give it `match`", phrase.List(missing))
		default:
			fate := "are replayed as the log shows them to be served"
			if dropped {
				fate = "fail under it; to leave them out, use --workload"
			}
			warnings.Add("%s has no workload for %s; those %d of %d requests %s", p.File, phrase.List(missing), left, all, fate)
		}
	}
	return warnings, nil
}

func (in *Inputs) untimedWarnings() (warnings phrase.Warnings) {
	if n := total(in.Counts).Untimed; n > 0 && !in.opts.MeasureOnly && len(in.Trace.Requests) > 0 {
		warnings.Add("%d requests have no start time and are not replayed; if they are a benchmark run, name it with --evidence", n)
	}
	return warnings
}

func (in *Inputs) contradictionWarnings(found []string) (warnings phrase.Warnings) {
	const most = 4
	if in.Inferred && len(found) > 0 {
		warnings.Add("no one policy explains the whole log, so what rests on the inferred one is rough: %s; name the real policy, or keep to a period with --since and --until", found[0])
		return warnings
	}
	for i, text := range found[:min(len(found), most)] {
		if i == most-1 && len(found) > most {
			text += fmt.Sprintf("; and %d more like these", len(found)-most)
		}
		warnings.Add("the log contradicts %s: %s", cmp.Or(in.Current.File, "the policy"), text)
	}
	return warnings
}

// coverageWarnings says when the log covers much less time than its first and last requests span, and when it hides attempts.
func (in *Inputs) coverageWarnings() (warnings phrase.Warnings) {
	const mostly = 0.95
	covered, span := in.Trace.Covered().Duration(), in.Window.Duration()
	if in.TracedShare == 1 && in.Trace.Stretches == nil && covered > 0 && float64(covered) < mostly*float64(span) {
		warnings.Add("the log has a gap or a stray timestamp, so rates are taken over the %.1f hours that it covers, not all the time from %s to %s",
			covered.Hours(), in.Window.From.Format(time.DateTime), in.Window.To.Format(time.DateTime))
	}
	if in.Coverage.Lacking() {
		warnings.Add("%s", in.Coverage)
	}
	return warnings
}
