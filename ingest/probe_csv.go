package ingest

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	csvSampleBytes = 128 << 10
	maxTitleRows   = 30
	maxColumns     = 2000
)

var errNoHeader = errors.New("found no header row; a CSV log names its columns, separated by commas, semicolons or tabs")

// csvSample is the head of a file under one delimiter.
type csvSample struct {
	delimiter rune
	header    []string
	skip      int
	above     [][]string
	rows      [][]string
}

// probeCSV finds the delimiter, the header and the way numbers are written. DuckDB's own
// sniffer is not used: it is slower than reading a small file, and gives up on titles and bad rows.
func (t *table) probeCSV(r io.Reader) error {
	head, err := io.ReadAll(io.LimitReader(r, csvSampleBytes))
	if err != nil {
		return err
	}
	if end := bytes.LastIndexByte(head, '\n'); len(head) == csvSampleBytes && end > 0 {
		head = head[:end+1]
	}
	t.lineEnd = '\n'
	if !bytes.Contains(head, []byte("\n")) && bytes.Contains(head, []byte("\r")) {
		t.lineEnd = '\r'
		head = bytes.ReplaceAll(head, []byte("\r"), []byte("\n"))
	}
	var best csvSample
	for _, delimiter := range ",;\t|" {
		if bytes.IndexByte(head, byte(delimiter)) < 0 {
			continue
		}
		if s := sampleCSV(head, delimiter); len(s.header) > len(best.header) {
			best = s
		}
	}
	if len(best.header) < 2 {
		return errNoHeader
	}
	if len(best.header) > maxColumns {
		return fmt.Errorf("the header has %d columns, and the limit is %d", len(best.header), maxColumns)
	}
	crlf := bytes.Count(head, []byte("\r\n"))
	t.layout = layout{
		container: csvFile, lineEnd: t.lineEnd, delimiter: best.delimiter, skip: best.skip, header: strings.Join(best.header, "\n"),
		mixedNewlines: crlf > 0 && bytes.Count(head, []byte("\n")) > crlf && !bytes.Contains(head, []byte(`"`)),
	}
	for _, cell := range best.header {
		t.addHeaderCell(cell)
	}
	t.rowBytes = len(head) / (len(best.rows) + 1)
	err = t.readCells(best.rows)
	switch t.nameless = !t.isSureHeader(best); {
	case err != nil && t.nameless:
		return errNoHeader // the other error would quote a cell
	case !t.nameless && slices.ContainsFunc(best.above, t.fitsAsData):
		return fmt.Errorf("there are rows of data above the header on line %d; move the header to the top", t.skip+1)
	}
	return err
}

func (t *table) addHeaderCell(cell string) {
	name := strings.ToValidUTF8(strings.TrimSpace(cell), "?")
	if name == "" || t.has(name) {
		name = fmt.Sprintf("%s (column %d)", name, len(t.columns)+1)
	}
	t.columns = append(t.columns, column{name, "VARCHAR"})
}

func newCSVReader(r io.Reader, delimiter rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = delimiter, -1, true
	return reader
}

// sampleCSV takes for the header the first row that names most of the columns that the file usually has.
func sampleCSV(head []byte, delimiter rune) csvSample {
	reader := newCSVReader(bytes.NewReader(head), delimiter)
	var rows [][]string
	var lines []int
	widths := map[int]int{}
	width := 0
	for {
		row, err := reader.Read()
		if err != nil {
			break
		}
		line, _ := reader.FieldPos(0)
		rows, lines = append(rows, row), append(lines, line)
		if len(row) > 1 {
			widths[len(row)]++
		}
		if n := widths[len(row)]; n > widths[width] || n == widths[width] && len(row) > width {
			width = len(row)
		}
	}
	for i, row := range rows[:min(len(rows), maxTitleRows)] {
		if isHeader(row, width) {
			return csvSample{delimiter: delimiter, header: row, skip: lines[i] - 1, above: rows[:i], rows: rows[i+1:]}
		}
	}
	return csvSample{}
}

func isHeader(row []string, width int) bool {
	names := 0
	for _, cell := range row {
		if cell = strings.TrimSpace(cell); cell != "" && (cell[0] < '0' || cell[0] > '9') {
			names++
		}
	}
	return names >= 2 && 2*names > width
}

// A cell such as 1,234 fits either way of writing numbers. These can be read only one way.
var (
	decimalCommaCell = regexp.MustCompile(`^-?(\d+,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+|\d{1,3}([.\pZ]\d{3})+,\d+|\d+,\d+[eE][-+]?\d+)$`)
	decimalPointCell = regexp.MustCompile(`^-?(\d+\.(\d{1,2}|\d{4,})|(0|\d{4,})\.\d+|\d{1,3}(,\d{3})+\.\d+)$`)
	groupedCell      = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)
	numberCell       = regexp.MustCompile(`^-?\d([\d.,]|\pZ\d{3})*([eE][-+]?\d+)?$`)
)

// readCells learns from sample rows which columns hold numbers, and how those are written.
func (t *table) readCells(rows [][]string) error {
	const enoughRows = 300
	commas, points, twoWay := 0, 0, ""
	for _, row := range rows[:min(len(rows), enoughRows)] {
		for i, raw := range row[:min(len(row), len(t.columns))] {
			cell := strings.TrimSpace(raw)
			t.padded = t.padded || cell != raw
			switch {
			case cell == "":
			case strings.Trim(cell, "0123456789") == "": // the patterns are slow, and a log may have thousands of files
				t.noteLook(t.columns[i].name, "DOUBLE")
			case !startsWithDigit([]byte(strings.TrimPrefix(cell, "-"))) && t.looks[t.columns[i].name] == "VARCHAR":
			case !numberCell.MatchString(cell):
				t.noteLook(t.columns[i].name, lookOfText(cell))
			default:
				t.noteLook(t.columns[i].name, "DOUBLE")
				switch {
				case decimalCommaCell.MatchString(cell):
					commas++
				case decimalPointCell.MatchString(cell):
					points++
				case groupedCell.MatchString(cell):
					twoWay = cell
				}
			}
		}
	}
	t.decimalComma = commas > points
	// Semicolons come from locales in which a point groups thousands.
	if t.delimiter == ';' && commas+points == 0 && twoWay != "" {
		return fmt.Errorf("the point in %q may be a decimal mark or group thousands; save the file with commas between its columns", twoWay)
	}
	return nil
}

var isoTime = regexp.MustCompile(`^\d{4}-\d\d-\d\d[T ]\d\d:\d\d`)

// lookOfText returns the type that a string seems to hold, or nothing for a spelling of null.
func lookOfText(text string) string {
	switch _, err := strconv.ParseFloat(text, 64); {
	case isBlank(text):
		return ""
	case err == nil:
		return "DOUBLE"
	case isoTime.MatchString(text):
		return "TIMESTAMP"
	}
	return "VARCHAR"
}
