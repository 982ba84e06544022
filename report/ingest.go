package report

import (
	"fmt"

	"github.com/hindcast/hindcast/ingest"
)

// Ingest says what a load added to the store at path.
func Ingest(s ingest.Summary, path string) *Document {
	d := &Document{Command: "ingest", Result: s, Next: "hindcast analyze"}
	d.Headline = fmt.Sprintf("Added %s to %s.", Plural(s.Added, "row"), path)
	if path != ingest.DefaultPath {
		d.Next += " --db " + path
	}
	d.gauge("added_rows", Count(s.Added), nil)
	d.gauge("duplicate_rows", Count(s.Duplicates), nil)
	d.gauge("rejected_rows", Count(s.Rejected), nil)
	d.gauge("omissions", Count(len(s.Omissions)), nil)
	section := d.Section("")
	t := section.Table("", "source", "format", "added", "duplicates", "set aside")
	for _, source := range s.Sources {
		t.Row(Text(source.Name), Text(source.Format), Count(source.Rows), Count(source.Duplicates), Count(source.Rejected))
	}
	if s.Checks > 0 {
		section.Say("Read %s from side files.", Plural(s.Checks, "result"))
	}
	const shown = 5
	for _, o := range s.Omissions[:min(len(s.Omissions), shown)] {
		d.Details = append(d.Details, "Not everything was read: "+o.String()+".")
	}
	if len(s.Omissions) > shown {
		d.Details = append(d.Details, fmt.Sprintf("--format json lists %s.", Plural(len(s.Omissions)-shown, "more omission")))
	}
	for _, source := range s.Sources {
		if source.Advice != "" {
			section.Add(Caveat(source.Name + " hides attempts: " + source.Advice + "."))
		}
	}
	return d
}
