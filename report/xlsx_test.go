package report

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/internal/testkit"
)

// workbookOf writes a document twice, to see that the bytes are the same, and reads it back.
func workbookOf(t *testing.T, d *Document) *excelize.File {
	t.Helper()
	var first, second bytes.Buffer
	testkit.Check(t, Write(&first, d, FormatXLSX))
	testkit.Check(t, Write(&second, d, FormatXLSX))
	if !bytes.Equal(first.Bytes(), second.Bytes()) {
		t.Error("one document gives two workbooks")
	}
	return testkit.Must(excelize.OpenReader(&first))
}

func wantRows(t *testing.T, book *excelize.File, sheet string, raw bool, want ...string) {
	t.Helper()
	var got []string
	for _, row := range testkit.Must(book.GetRows(sheet, excelize.Options{RawCellValue: raw})) {
		got = append(got, strings.Join(row, "|"))
	}
	if !slices.Equal(firstOf(got, len(want)), want) {
		t.Errorf("%s holds\n%s\nwant\n%s", sheet, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestWorkbookHoldsPlainNumbers(t *testing.T) {
	noon := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	d := &Document{Command: "spend", Headline: "It was dear.", Window: Window{noon, noon.Add(6 * time.Hour)}, Warnings: []string{"=careful"}}
	table := d.Section("Costs").Table("", "day", "team", "cost", "p99", "share", "change", "calls", "at")
	table.Row(Text("2026-03-02"), Text("2026-03-02"), USD(1234.5), Figure(figure.Figure{Value: 4200, Low: 4000, High: 4500}, figure.Milliseconds),
		Share(0.125), Change(10, figure.Exact(-2), figure.USD), Count(12000), Time(noon))
	table.Row(Text("(none)"), Text("007"), USD(math.NaN()), Figure(figure.Figure{Value: 100, Low: 90, High: math.Inf(1)}, figure.Milliseconds))
	book := workbookOf(t, d)
	const header = "day|team|cost|p99|p99 low|p99 high|share|change|calls|at"
	wantRows(t, book, "Costs", true, header, "46083|2026-03-02|1234.5|4200|4000|4500|0.125|-2|12000|46083.5", "(none)|007||100|90")
	wantRows(t, book, "Costs", false, header, "2026-03-02|2026-03-02|$1,234.50|4,200 ms|4,000 ms|4,500 ms|12.5%|-$2.00|12,000|2026-03-02 12:00:00")
	wantRows(t, book, book.GetSheetName(0), true, "hindcast spend|It was dear.", "from (UTC)|46083.5", "to (UTC)|46083.75", "warning|=careful")
}

func TestWorkbookKeepsNamesAsText(t *testing.T) {
	names := []string{"=1+1", "@SUM(A1)", "-2", "1e5", "TRUE", "<b>&", "_x0041_", "#N/A"}
	d := &Document{Command: "spend", Sheet: &Table{Columns: []string{"name"}}}
	for _, name := range names {
		d.Sheet.Row(Text(name))
	}
	book := workbookOf(t, d)
	wantRows(t, book, "Data", true, append([]string{"name"}, names...)...)
	for i := range names {
		place := testkit.Must(excelize.CoordinatesToCellName(1, i+2))
		if testkit.Must(book.GetCellType("Data", place)) != excelize.CellTypeSharedString || testkit.Must(book.GetCellFormula("Data", place)) != "" {
			t.Errorf("%q is not text", names[i])
		}
	}
}

func TestSheetsHaveValidNamesOfTheirOwn(t *testing.T) {
	d, long := &Document{Command: "analyze"}, strings.Repeat("😀", 40)
	for i, title := range []string{"a/b: [c]?", "'quoted'", "SUMMARY", "history", "***", long + "1", long + "2"} {
		d.Section(title).Table("", "", strings.Repeat("x", i+1)).Row(Text("row"), Count(i))
	}
	want := []string{"Summary", "a b (c)", "quoted", "SUMMARY (2)", "history (2)", "Table", long[:15*4], long[:13*4] + " (2)"}
	if got := workbookOf(t, d).GetSheetList(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWorkloadsShareASheet(t *testing.T) {
	d := &Document{Command: "simulate"}
	for i, workload := range []string{"chat", "jobs"} {
		d.Section(workload).Table("", "", "current").Row(Label(figure.TotalCost), USD(float64(i)))
	}
	wantRows(t, workbookOf(t, d), "Figures", true, "section||current", "chat|total cost|0", "jobs|total cost|1")
}
