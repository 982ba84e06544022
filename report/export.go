package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/hindcast/hindcast/gateway"
)

// Export says how the config written from source differs from it. path is "" for stdout.
func Export(e *gateway.Exported, source, path string) *Document {
	d := &Document{Command: "export", Result: e, PolicyHash: e.Policy.Hash()}
	if e.Assumes != "" {
		d.Scope = "Written for " + e.Assumes
	}
	d.Headline = fmt.Sprintf("%s behaves as %s does.", cmp.Or(path, "This config"), source)
	if len(e.Losses) > 0 {
		d.Headline = fmt.Sprintf("%s differs from %s in %s, so predictions for that file do not hold for it.",
			cmp.Or(path, "This config"), source, Plural(len(e.Losses), "way"))
		d.Next = "hindcast simulate LOG --policy " + cmp.Or(path, "CONFIG")
	}
	d.Sheet = &Table{Columns: []string{"setting", "where", "was", "becomes"}}
	var lost List
	for _, l := range e.Losses {
		lost = append(lost, fmt.Sprintf("%s (%s): %s → %s", l.Setting, fewOf(l.Where), l.Was, l.Becomes))
		d.Sheet.Row(Text(l.Setting), Text(strings.Join(l.Where, "; ")), Text(l.Was), Text(l.Becomes))
	}
	d.Section("What is lost").Add(lost)
	d.Section("Left to do").Add(List(e.Remaining))
	return d
}

// ExportLog says how many rows were written to path.
func ExportLog(rows int64, path string) *Document {
	return &Document{Command: "export", Headline: fmt.Sprintf("Wrote %s to %s.", Plural(rows, "row"), path), Result: struct {
		Rows int64  `json:"rows"`
		Path string `json:"path"`
	}{rows, path}}
}

// fewOf lists the first names and counts the rest.
func fewOf(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown-1], ", "), len(names)-shown+1)
}
