package ingest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Sheet is a small table that a person saved as CSV, such as a price list. It is read by the rules for a CSV log.
type Sheet struct {
	// lines holds each row under the number of the line that it starts on, less one. Cells have no spaces around them.
	lines [][]string
	// decimalComma is set when its numbers, or else its semicolons, show that a comma is the decimal mark.
	decimalComma bool
}

// ReadSheet reads a whole file.
func ReadSheet(path string) (*Sheet, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	s, err := parseSheet(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func parseSheet(data []byte) (*Sheet, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("this is a workbook or another binary file; save it as CSV")
	}
	// Without a header there is no delimiter either. The caller knows which columns to ask for.
	t := &table{looks: map[string]string{}}
	if err := t.probeCSV(bytes.NewReader(data)); t.delimiter == 0 {
		return &Sheet{}, nil
	} else if err != nil && !errors.Is(err, errNoHeader) {
		return nil, err
	}
	s, points := &Sheet{}, false
	reader := newCSVReader(bytes.NewReader(bytes.ReplaceAll(data, []byte{t.lineEnd}, []byte("\n"))), t.delimiter)
	for {
		row, err := reader.Read()
		if errors.Is(err, io.EOF) {
			s.decimalComma = !points && (s.decimalComma || t.delimiter == ';')
			return s, nil
		} else if err != nil {
			return nil, err
		}
		for i, cell := range row {
			row[i] = strings.TrimSpace(cell)
			points = points || decimalPointCell.MatchString(withoutUnit(cell))
			s.decimalComma = s.decimalComma || decimalCommaCell.MatchString(withoutUnit(cell))
		}
		line, _ := reader.FieldPos(0)
		s.lines = append(append(s.lines, make([][]string, line-1-len(s.lines))...), row)
	}
}

// Lines returns the cells of each line, titles and empty lines included.
func (s *Sheet) Lines() [][]string { return s.lines }

// Number reads a cell, which may have a dollar sign. ok is false for one that is blank.
func (s *Sheet) Number(cell string) (value float64, ok bool, err error) {
	digits := withoutUnit(cell)
	if digits == "-" && strings.Contains(cell, "$") { // zero, in a spreadsheet's accounting format
		return 0, true, nil
	}
	if isBlank(digits) {
		return 0, false, nil
	}
	value, twoWay, ok := parseNumber(digits)
	switch {
	case !ok || !numberCell.MatchString(digits) && !strings.HasPrefix(digits, "."):
		return 0, false, fmt.Errorf("%q is not a number; write it as 2.50 or $2.50", cell)
	case twoWay && s.decimalComma:
		return value / 1000, true, nil
	case twoWay || s.decimalComma && groupedCell.MatchString(digits):
		return 0, false, fmt.Errorf("the mark in %q may be a decimal mark or group thousands; write it with two or four decimals", cell)
	}
	return value, true, nil
}
