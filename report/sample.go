package report

import (
	"fmt"

	"github.com/hindcast/hindcast/ingest/sample"
)

// Sampled says in the document's summary that it rests on a sample of a table. Nil is no sample.
func (d *Document) Sampled(drawn *sample.Drawn) {
	if drawn == nil || d.sample != nil {
		return
	}
	text := fmt.Sprintf("Sampled: %s of the table's %s were read", Count(drawn.Read), Plural(drawn.Rows, "row"))
	if len(drawn.Stretches) > 0 {
		text += fmt.Sprintf(", and %s of time replayed", Plural(len(drawn.Stretches), "period"))
	}
	d.sample, d.Details = drawn, append(d.Details, text+". Figures stand for the whole table, and intervals include the sampling.")
}
