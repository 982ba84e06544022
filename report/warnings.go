package report

import (
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/internal/warning"
)

// runWarnings are those of a whole run, with their weights.
type runWarnings struct {
	list warning.List
	// inFull is set when the reader asked for every one.
	inFull bool
}

// Warn gives the document the warnings of its run. Those that change the answer open its details,
// and one that voids the answer keeps it from passing. Calling it again repeats nothing.
func (d *Document) Warn(list warning.List, inFull bool) {
	const mostInSummary = 3 // more would bury the answer; the others lead the list of warnings
	d.run = runWarnings{list, inFull}
	d.Warnings = d.ranked().Texts()
	var lines []string
	groups := list.Groups()
	for _, group := range groups[:min(len(groups), mostInSummary)] {
		switch first := group[0]; {
		case first.Weight < warning.Grave || first.SaidIn(d.Summary()):
		case first.Weight == warning.Void && d.Verdict == figure.Pass:
			d.Doubt("This cannot pass: " + group.Merged() + ".")
		default:
			lines = append(lines, "Warning: "+group.Merged()+".")
		}
	}
	d.Details, d.detailsFirst = append(lines, d.Details...), d.detailsFirst || lines != nil
}

func (d *Document) ranked() warning.List {
	weighed := map[string]bool{}
	for _, w := range d.run.list {
		weighed[w.Text] = true
	}
	own := slices.DeleteFunc(warning.Plain(d.Warnings...), func(w warning.Warning) bool { return weighed[w.Text] })
	return slices.Concat(d.run.list, own).Ranked()
}

// Summary is the headline and its details, as one text.
func (d *Document) Summary() string {
	return strings.Join(append([]string{d.Headline}, d.Details...), " ")
}

// ShownWarnings returns the few warnings to show, with like ones merged, and then each of the rest in full.
// Neither has those that the summary says.
func (d *Document) ShownWarnings() (shown, rest []string) {
	b := d.briefWarnings()
	return b.Shown, b.Rest
}

func (d *Document) briefWarnings() warning.Brief { return d.ranked().Brief(d.Summary(), d.run.inFull) }

// warningsSection is for a format that cannot fold the rest.
func (d *Document) warningsSection() *Section {
	b := d.briefWarnings()
	return &Section{Title: "Warnings", Blocks: []Block{List(b.Shown), Paragraph(b.More)}}
}
