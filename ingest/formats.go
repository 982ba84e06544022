package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/gateway/known"
)

// format is a way of reading a table as attempts.
type format struct {
	gateway.LogFormat
	// macros are those of its gateway.
	macros string
	// build replaces Reads and Query. It adds columns to s, and returns the query.
	build func(s *selection) (string, error)
}

// nativeFields leave out the ids that are split into requests: in the native log, only operation_id links rows.
var nativeFields = slices.DeleteFunc(fieldNames(inputFields), func(name string) bool { return name == "trace_id" || name == "call_id" })

// native is hindcast's own log. Its columns keep their types, so Parquet is not parsed twice.
var native = &format{
	LogFormat: gateway.LogFormat{
		Name:   "native",
		Signs:  []string{"started_at latency_ms", "started_at ended_at outcome"},
		Advice: "log one row for each provider call, with the request's operation_id",
	},
	build: func(s *selection) (string, error) {
		for _, name := range nativeFields {
			if sql := s.implied(name); sql != "" {
				s.add(sql, name)
			} else {
				s.addField(name)
			}
		}
		s.addMarks(nil)
		s.watch()
		return "FROM source", nil
	},
}

var formats = formatsOf(known.Gateways)

func formatsOf(gateways gateway.List) []*format {
	list := []*format{native}
	for _, g := range gateways {
		for _, log := range g.Logs {
			list = append(list, &format{LogFormat: log, macros: g.Macros})
		}
	}
	return list
}

// query adds the columns that the format needs to s, and returns SQL over that relation whose columns are native fields.
func (f *format) query(s *selection) (string, error) {
	if f.build != nil {
		return f.build(s)
	}
	s.byName = f.readsNames()
	for name := range strings.FieldsSeq(f.Reads) {
		s.add(s.text(name), name)
	}
	return f.Query, nil
}

// readsNames reports whether the format takes a field from a file's name.
func (f *format) readsNames() bool { return strings.Contains(f.Query, pathColumn) }

func (f *format) fits(t *table) bool {
	return slices.ContainsFunc(f.Signs, func(sign string) bool { return len(t.lacks(sign)) == 0 })
}

// lacks returns those of the space-separated columns that the table does not have.
func (t *table) lacks(names string) []string { return slices.DeleteFunc(strings.Fields(names), t.has) }

// Formats lists the names that [Options.From] takes.
func Formats() []string {
	names := make([]string, len(formats))
	for i, f := range formats {
		names[i] = f.Name
	}
	return names
}

func formatNamed(name string) (*format, error) {
	i := slices.Index(Formats(), strings.ToLower(name))
	if i < 0 {
		return nil, fmt.Errorf("unknown format %q; use one of %s", name, strings.Join(Formats(), ", "))
	}
	return formats[i], nil
}

// endingFields can show that a call failed.
var endingFields = []string{"outcome", "status_code", "error_type", "error_message"}

// recognizeFormat returns the format of t, or says what t lacks.
func recognizeFormat(t *table) (*format, error) {
	i := slices.IndexFunc(formats, func(f *format) bool { return f.fits(t) })
	if i >= 0 && (formats[i] != native || slices.ContainsFunc(endingFields, t.has)) {
		return formats[i], nil
	}
	for _, f := range formats {
		for column, reason := range f.Lookalikes {
			if t.has(column) {
				return nil, errors.New(reason)
			}
		}
	}
	guesses := guessColumns(t)
	timeless := t.has("latency_ms") && guesses["started_at"] == "" && guesses["ended_at"] == "" // a benchmark run
	// Read as the native log, a table with its failures under another name would show none.
	foreign := cmp.Or(guesses["outcome"], guesses["status_code"], guesses["error_type"], guesses["error_message"])
	if slices.ContainsFunc(endingFields, t.has) {
		foreign = ""
	}
	lacking := "not a log in a known format"
	switch {
	case (i >= 0 || timeless) && foreign == "":
		return native, nil
	case i >= 0 || timeless:
		lacking = fmt.Sprintf("it has no outcome or status_code, but its column %q seems to say how calls ended", foreign)
	case guesses["latency_ms"] == "" && guesses["ended_at"] == "":
		lacking += ", and no column looks like a latency or an end time"
	}
	return nil, fmt.Errorf("%s\nIts columns: %s\nTo read it, save this as mapping.yaml, check it, and add --map mapping.yaml:\n\n%s",
		lacking, t.columnList(), starterMapping(guesses))
}
