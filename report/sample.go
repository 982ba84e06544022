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
	text := fmt.Sprintf("Sampled: %s.", drawn)
	if len(drawn.Stretches) > 0 {
		text += fmt.Sprintf(" The replay covers %s of time.", Plural(len(drawn.Stretches), "period"))
	}
	d.sample, d.Details = drawn, append(d.Details, text)
}
