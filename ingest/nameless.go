package ingest

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// In a file without a header, the first row of data stands in for one. It may hold prompts and keys, so messages
// show the columns only of a header that is surely one, and of those only what reads as a name.

var errNameless = errors.New("not a log in a known format, and its first row may be data, so it is not shown; " +
	"a CSV log starts with a header, such as started_at,latency_ms,status_code")

// isSureHeader reports whether the sample's header names columns that logs have, or else differs from the rows as a header does.
func (t *table) isSureHeader(s csvSample) bool {
	const enoughNames = 3
	values, aboveValues := 0, false
	for i, cell := range s.header {
		cell = strings.TrimSpace(cell)
		if valueCell.MatchString(cell) {
			values++
		}
		look := t.looks[t.columns[i].name]
		aboveValues = aboveValues || cell != "" && (look == "DOUBLE" || look == "TIMESTAMP")
	}
	// Data repeats its values, and a header that is repeated does so whole.
	repeats := slices.ContainsFunc(s.rows, func(row []string) bool {
		for i, cell := range row[:min(len(row), len(s.header))] {
			if cell != "" && cell == s.header[i] {
				return !slices.Equal(row, s.header)
			}
		}
		return false
	})
	unlikeData := values == 0 && !repeats
	if unlikeData && aboveValues {
		return true
	}
	// A guess goes by the words in a name, which a prompt may have too.
	known := slices.DeleteFunc(slices.Collect(maps.Values(guessColumns(t))), func(name string) bool { return strings.Count(name, " ") > 1 })
	technical := slices.ContainsFunc(known, func(name string) bool { return strings.Contains(name, "_") })
	return unlikeData && technical || len(known) >= enoughNames && len(known) > 2*values
}

// valueCell matches numbers, and dates and times however they are written.
var valueCell = regexp.MustCompile(`^[-+$]?\d[\d.,]*$|\d\d:\d\d|\d{4}-\d\d-\d\d`)

// fitsAsData tells a row of data from a title: it has numbers or times where the rows below have them.
func (t *table) fitsAsData(row []string) bool {
	if len(row) != len(t.columns) {
		return false
	}
	values := 0
	for i, cell := range row {
		switch look, usual := lookOfText(strings.TrimSpace(cell)), t.looks[t.columns[i].name]; {
		case look == "" || usual == "" || usual == "VARCHAR":
		case look != usual:
			return false
		default:
			values++
		}
	}
	return values >= 2
}

const (
	maxNameBytes = 80
	maxNameWords = 5
)

// notInName matches addresses, keys and the punctuation of prose.
var notInName = regexp.MustCompile(`\w@\w|://|^(sk|pk|gsk|xai|hf)[-_]\w|[[:alnum:]]{32}|\d[[:alpha:]]+\d[[:alpha:]]+\d|[!?{}"\n]|\. `)

func readsAsName(name string) bool {
	return len(name) <= maxNameBytes && len(strings.Fields(name)) <= maxNameWords && !notInName.MatchString(name)
}

// columnList names the table's columns for a message.
func (t *table) columnList() string {
	if t.nameless {
		return fmt.Sprintf("%d columns, which are not shown since its first row may be data", len(t.columns))
	}
	const shown = 60
	var names []string
	for _, c := range t.columns {
		if len(names) < shown && readsAsName(c.name) {
			names = append(names, c.name)
		}
	}
	if hidden := len(t.columns) - len(names); hidden > 0 {
		names = append(names, fmt.Sprintf("and %d more", hidden))
	}
	return strings.Join(names, ", ")
}
