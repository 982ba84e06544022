package analysis

import (
	"fmt"
	"strings"

	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/ingest"
)

// omittedFrom says what the loads left out, if it could move a figure of the requests that were read, and else nothing.
func omittedFrom(omissions []ingest.Omission, counts []trace.Count) string {
	all := total(counts)
	var rows float64
	var causes []string
	counted := true
	for _, o := range omissions {
		rows, counted, causes = rows+float64(o.Rows), counted && o.Rows > 0, append(causes, o.String())
	}
	if counted && !couldMove(rows, all) {
		return ""
	}
	const shown = 3
	if more := len(causes) - shown; more > 0 {
		causes = append(causes[:shown], fmt.Sprintf("and so are parts of %d more files", more))
	}
	effect := "Any figure may be off"
	if counted {
		effect = fmt.Sprintf("Up to %.2g%% more of the requests may have failed", 100*rows/(float64(all.Requests)+rows))
	}
	return fmt.Sprintf("Part of the log could not be read: %s. %s; mend that part, or remove it and, if you keep a store, load a new one.", strings.Join(causes, "; "), effect)
}

// unreplayed says which workloads have so many requests without a start time that they could move a figure.
func unreplayed(log *trace.Log) map[string]string {
	counts := map[string][]trace.Count{}
	for i, g := range log.Trace.Groups {
		counts[g.Workload] = append(counts[g.Workload], log.Counts[i])
	}
	reasons := map[string]string{}
	for workload, groups := range counts {
		if c := total(groups); couldMove(float64(c.Untimed), c) {
			reasons[workload] = fmt.Sprintf("%d of the %d requests of %q have no start time, so they are left out and any figure may be off. "+
				"Log their start times or, if they are a benchmark run, name it with --evidence.", c.Untimed, c.Requests, workload)
		}
	}
	return reasons
}

// couldMove reports whether so many missing requests could move a figure of those that were counted.
// Nobody knows how they would have ended, so each is taken to fail.
func couldMove(missing float64, c trace.Count) bool {
	// A gate takes a tenth more failures, or a hundredth of a point, for negligible. A log
	// that is being written ends in half a line, which is let pass wherever it is under a tenth of a point.
	requests := float64(c.Requests)
	return missing > max(float64(c.Failed)/10, requests/10_000, min(requests/1000, 1))
}

func total(counts []trace.Count) (sum trace.Count) {
	for _, c := range counts {
		sum.Requests, sum.Failed, sum.Untimed = sum.Requests+c.Requests, sum.Failed+c.Failed, sum.Untimed+c.Untimed
	}
	return sum
}
