package report

import (
	"encoding/csv"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
)

var updateGoldens = flag.Bool("update", false, "rewrite the files in testdata")

func TestFormats(t *testing.T) {
	for format, path := range map[Format]string{
		FormatTable: "testdata/example.txt", FormatMarkdown: "testdata/example.md", FormatJSON: "testdata/example.json", FormatCSV: "testdata/example.csv",
	} {
		got := render(t, exampleDocument("tuned", 10), format)
		if *updateGoldens {
			if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if want, _ := os.ReadFile(path); got != string(want) {
			t.Errorf("%s differs; run with -update and read the diff. Got:\n%s", path, got)
		}
	}
}

func TestCellsAsPeopleReadThem(t *testing.T) {
	interval := func(value, low, high float64) figure.Figure { return figure.Figure{Value: value, Low: low, High: high} }
	for want, cell := range map[string]Cell{
		"1,234,567": Count(1234567), "1.084": Number(1.0841), "unknown": USD(math.NaN()),
		"842 ms": Ms(842.3), "1.00 s": Ms(999.7), "61.2 s": Ms(61234.0), "12 min": Duration(12 * time.Minute), "2.5 h": Duration(150 * time.Minute),
		"$0.00": USD(0.0), "$0.000412": USD(0.0004123), "$1,234.57": USD(1234.567), "-$2.50": USD(-2.5), "$48,000": USD(48000.4),
		"0%": Share(0.0), "100%": Share(1.0), "99.9960%": Share(0.99996), "0.0031%": Share(0.000031), "12.3%": Share(0.1234), "99.12%": Share(0.9912),
		"4.21 s ±0.12":        Figure(interval(4210, 4100, 4330), figure.Milliseconds),
		"4.21 s [4.10, 6.20]": Figure(interval(4210, 4100, 6200), figure.Milliseconds),
		"4.21 s":              Figure(interval(4210, math.NaN(), math.NaN()), figure.Milliseconds),
		"~":                   Change(100, interval(3, -1, 7), figure.USD),
		"+5.0% ±1.0":          Change(200, interval(10, 8, 12), figure.USD),
		"-0.12 pt ±0.02":      Change(0.99, interval(-0.0012, -0.0014, -0.001), figure.Share),
		"+$3.00":              Change(0, figure.Exact(3), figure.USD),
	} {
		if got := cell.WithInterval(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWideTablesFitAndLoseNothing(t *testing.T) {
	d := &Document{}
	table := d.Section("").Table("", "route")
	row := []Cell{Text(strings.Repeat("模型", 30))}
	for i := range 14 {
		table.Columns = append(table.Columns, fmt.Sprintf("share of kind%d", i))
		row = append(row, Count(1_000_000+i))
	}
	table.Columns = append(table.Columns, "why")
	table.Row(append(row, Text(strings.Repeat("because of this ", 12)))...)

	text := render(t, d, FormatTable)
	for line := range strings.Lines(text) {
		if width(line) > lineWidth {
			t.Errorf("%d columns: %s", width(line), line)
		}
	}
	for i := range 14 {
		if !strings.Contains(text, fmt.Sprintf("1,000,%03d", i)) || !strings.Contains(text, fmt.Sprintf("kind%d", i)) {
			t.Errorf("column %d is missing from:\n%s", i, text)
		}
	}
	if strings.Count(text, "because") != 12 {
		t.Errorf("words are missing from:\n%s", text)
	}
}

func TestControlCharactersReachNoTerminal(t *testing.T) {
	d := exampleDocument("a\x1b[2J\u009b\u202e\r\x07b", 10)
	for _, format := range []Format{FormatTable, FormatMarkdown, FormatCSV, FormatHTML} {
		if text := render(t, d, format); strings.ContainsAny(text, "\x1b\u009b\u202e\r\x07") {
			t.Errorf("%s holds a control character", format)
		}
	}
}

func TestMarkdownKeepsNamesAsText(t *testing.T) {
	for text, want := range map[string]string{
		"a|b": `a\|b`, "<script>": `\<script\>`, "[x](y)": `\[x\](y)`, "- item": `\- item`, "1. item": `1\. item`,
		"a\n# b": `a \# b`, "@team": "@\u2060team", "-5.1% of 1.5": "-5.1% of 1.5",
	} {
		if got := escapeMarkdown(text); got != want {
			t.Errorf("%q becomes %q, want %q", text, got, want)
		}
	}
	if got := markdownBlock(Code("```\nx")); !strings.HasPrefix(got, "````\n") {
		t.Errorf("code ends its own fence:\n%s", got)
	}
}

func TestCSVHoldsNoFormula(t *testing.T) {
	for _, name := range []string{"=1+1", "+1+1", "-1+1", "@SUM(A1)", " =1+1", "\t=1+1"} {
		d := exampleDocument(name, 10)
		for _, d.Sheet = range []*Table{nil, {Columns: []string{name}, Rows: [][]Cell{{Text(name)}}}} {
			records, err := csv.NewReader(strings.NewReader(render(t, d, FormatCSV))).ReadAll()
			if fields := slices.Concat(records...); err != nil || slices.Contains(fields, Plain(name)) || !slices.Contains(fields, "'"+Plain(name)) {
				t.Errorf("%q gives %q, %v", name, records, err)
			}
		}
	}
}

func TestSheetKeepsDigitsAndPutsBoundsLast(t *testing.T) {
	sheet := &Table{Columns: []string{"day", "p99_ms", "usd"}}
	sheet.Row(Time(exampleDay.From), Figure(figure.Figure{Value: 2, Low: 1, High: 4}, figure.Milliseconds), USD(-0.00000012345678))
	sheet.Row(Text(`a,"b"`), Ms(math.NaN()), USD(12345678.91))
	want := "day,p99_ms,usd,p99_ms_low,p99_ms_high\n2026-03-02 00:00:00,2,-0.00000012345678,1,4\n\"a,\"\"b\"\"\",,12345678.91,,\n"
	if got := render(t, &Document{Sheet: sheet}, FormatCSV); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

type fullDisk struct{}

var errFullDisk = errors.New("no space left")

func (fullDisk) Write([]byte) (int, error) { return 0, errFullDisk }

func TestWriteErrorsAreReturned(t *testing.T) {
	for _, format := range Formats() {
		if err := Write(fullDisk{}, exampleDocument("tuned", 10), Format(format)); !errors.Is(err, errFullDisk) {
			t.Errorf("%s: %v", format, err)
		}
	}
}

func TestChangeRange(t *testing.T) {
	pair := func(p99, cost float64) *Pair {
		p := &Pair{Before: figure.NewSet(func(figure.Name) figure.Figure { return figure.Exact(100) })}
		p.Difference.AcceptedP99, p.Difference.CostPerAccepted = figure.Exact(p99), figure.Exact(cost)
		return p
	}
	const want = "accepted p99 falls by up to 40.0%, cost per accepted moves by -2.0% to +9.0%, accepted rate holds"
	if got := changeRange([]*Pair{pair(0, 9), pair(-40, -2), pair(-5, 1)}); got != want {
		t.Errorf("got %q", got)
	}
}

func TestAChangeThatMayBeLargeIsNotCalledNone(t *testing.T) {
	p := &Pair{Before: figure.NewSet(func(figure.Name) figure.Figure { return figure.Exact(0.99) })}
	p.After, p.Difference.AcceptedRate = p.Before, figure.Figure{Value: -0.012, Low: -0.025, High: 0.001}
	if got := p.Summary(); !strings.HasSuffix(got, "(-1.2 pt ±1.3).") {
		t.Errorf("got %q", got)
	}
	if got := changeRange([]*Pair{p}); !strings.HasSuffix(got, "holds, accepted rate may move either way") {
		t.Errorf("got %q", got)
	}
}
