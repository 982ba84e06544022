package report

import (
	"github.com/hindcast/hindcast/sim/scenario"
)

// Under notes in the document's scope what was imagined, and returns it.
func (d *Document) Under(c scenario.Conditions) *Document {
	if c.Changed() {
		d.Scope += ", with " + c.String()
	}
	return d
}
