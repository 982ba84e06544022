package analysis

import (
	"fmt"
	"time"

	"github.com/hindcast/hindcast/ingest"
)

// Silence says that the log seems to have stopped before the end of the window that was asked for, or else nothing.
// What came after would be missing from every figure. It needs [Inputs.ReadHistory].
func (in *Inputs) Silence(end time.Time) string {
	// The silence must take a good part of the window, and be far longer than the log's nights and weekends.
	const ofWindow, timesUsual = 4, 2
	var previous time.Time
	usual := ingest.SlotLength
	for _, p := range in.history {
		for _, s := range p.Slots {
			if !previous.IsZero() {
				usual = max(usual, s.At.Sub(previous))
			}
			previous = s.At
		}
	}
	silent := end.Sub(in.Window.To)
	if previous.IsZero() || silent <= max(end.Sub(in.opts.Since)/ofWindow, timesUsual*usual) {
		return ""
	}
	return fmt.Sprintf("The log has no request after %s UTC, which is %.1f hours before the window ends, and no earlier pause was over half as long. "+
		"Check that it is still being written and loaded.", in.Window.To.UTC().Format("2006-01-02 15:04"), silent.Hours())
}
