package ingest

import (
	"fmt"
	"strings"
)

// format is a way of reading a table as attempts.
type format struct {
	name string
	// build adds the columns that the format needs to s, and returns a query over
	// that relation, which is named source. The query's columns are native fields.
	build    func(s *selection) (string, error)
	optional bool // rows may lack a start time or a latency
}

var native = &format{name: "native", build: func(s *selection) (string, error) {
	for _, f := range inputFields {
		if sql, _, ok := s.read(f.name); ok {
			s.add(sql, f.name)
		}
	}
	return "FROM source", nil
}}

// Formats lists the names that [Options.From] takes.
func Formats() []string { return []string{native.name} }

func formatNamed(name string) (*format, error) {
	if name != native.name {
		return nil, fmt.Errorf("unknown format %q; use one of %s", name, strings.Join(Formats(), ", "))
	}
	return native, nil
}

func recognizeFormat(t *table) *format {
	if t.has("latency_ms") && t.has("started_at") {
		return native
	}
	return nil
}

func unrecognized(t *table) error {
	return fmt.Errorf("not a log in a known format\nIts columns: %s", t.columnList())
}

const arrowFileMagic, arrowStreamMagic = "ARROW1", "\xff\xff\xff\xff"
