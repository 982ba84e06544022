package analysis

import (
	"fmt"
	"strings"
	"time"

	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/internal/yamlfile"
)

// omittedFrom says what the loads left out, if it could move a figure of so many requests, and else nothing.
// Nobody knows what such rows held, so each is taken for a failed request.
func omittedFrom(omissions []ingest.Omission, requests, failures float64) string {
	var rows float64
	var causes []string
	counted := true
	for _, o := range omissions {
		rows, counted, causes = rows+float64(o.Rows), counted && o.Rows > 0, append(causes, o.String())
	}
	// A gate takes a tenth more failures, or a hundredth of a point, for negligible. A log
	// that is being written ends in half a line, which is let pass wherever it is under a tenth of a point.
	if counted && rows <= max(failures/10, requests/10_000, min(requests/1000, 1)) {
		return ""
	}
	const shown = 3
	if more := len(causes) - shown; more > 0 {
		causes = append(causes[:shown], fmt.Sprintf("and so are parts of %d more files", more))
	}
	effect := "Any figure may be off"
	if counted {
		effect = fmt.Sprintf("Up to %.2g%% more of the requests may have failed", 100*rows/(requests+rows))
	}
	return fmt.Sprintf("Part of the log could not be read: %s. %s; mend or remove that part.", strings.Join(causes, "; "), effect)
}

// warnOfGaps says so when the log covers much less time than its first and last requests span.
func (r *reader) warnOfGaps() {
	const mostly = 0.95
	covered, span := r.Trace.Covered().Duration(), r.Window.Duration()
	if r.tracedShare == 1 && covered > 0 && float64(covered) < mostly*float64(span) {
		r.warn("the log has a gap or a stray timestamp, so rates are taken over the %s that it covers, not the %s from its first request to its last",
			yamlfile.FormatDuration(covered.Round(time.Second)), yamlfile.FormatDuration(span.Round(time.Second)))
	}
}
