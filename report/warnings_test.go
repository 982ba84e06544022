package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/ingest/sample"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/internal/warning"
)

func TestWhatChangesTheAnswerIsSaidOnceAndInTheSummary(t *testing.T) {
	drawn := &sample.Drawn{Source: "calls", Rows: 9000, Read: 90}
	list := warning.List{warning.Note.Of("a trifle"), warning.Grave.Of("half is missing"), warning.Grave.Of("%s", drawn)}
	d := &Document{Command: "analyze", Headline: "All is well.", Details: []string{"On chat too."}, Verdict: figure.Pass}
	for range 2 { // recommend writes one document twice
		d.Sampled(drawn)
		d.Warn(list, false)
	}
	if d.Verdict != figure.Pass || d.Details[0] != "Warning: half is missing." || len(d.Warnings) != 3 || d.Warnings[2] != "a trifle" {
		t.Errorf("%v, details %q, warnings %q", d.Verdict, d.Details, d.Warnings)
	}
	for _, format := range []Format{FormatTable, FormatMarkdown, FormatHTML} {
		var out strings.Builder
		testkit.Check(t, Write(&out, d, format))
		for _, text := range []string{"half is missing", "9,000 rows"} {
			if n := strings.Count(out.String(), text); n != 1 {
				t.Errorf("%s says %q %d times", format, text, n)
			}
		}
	}
}

func TestAVoidWarningTakesAwayOnlyAPass(t *testing.T) {
	for was, want := range map[figure.Verdict]figure.Verdict{figure.Pass: figure.Inconclusive, figure.Fail: figure.Fail, figure.NoVerdict: figure.NoVerdict} {
		d := &Document{Headline: "The answer.", Verdict: was}
		if d.Warn(warning.List{warning.Void.Of("no call can fail")}, false); d.Verdict != want || !strings.Contains(d.Summary(), "no call can fail") {
			t.Errorf("%v became %v: %s", was, d.Verdict, d.Summary())
		}
	}
}

func TestManyGraveWarningsDoNotBuryTheAnswer(t *testing.T) {
	var list warning.List
	for _, text := range []string{"one!", "two!", "three!", "four!"} {
		list.Add(warning.Grave.Of("%s", text))
	}
	d := &Document{Headline: "The answer.", Warnings: []string{"its own"}}
	d.Warn(list, false)
	if shown, rest := d.ShownWarnings(); len(d.Details) != 3 || !slices.Equal(shown, []string{"four!", "its own"}) || rest != nil {
		t.Errorf("details %q, shown %q, rest %q", d.Details, shown, rest)
	}
}
