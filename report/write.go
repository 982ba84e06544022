package report

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

// Format is a way to render a document.
type Format string

// The formats.
const (
	FormatTable      Format = "table"
	FormatJSON       Format = "json"
	FormatCSV        Format = "csv"
	FormatMarkdown   Format = "markdown"
	FormatHTML       Format = "html"
	FormatPrometheus Format = "prometheus"
	FormatXLSX       Format = "xlsx"
)

// Formats lists the names that [ParseFormat] takes.
func Formats() []string {
	return []string{"table", "json", "csv", "markdown", "html", "prometheus", "xlsx"}
}

// OnlyFigures reports whether the format has no place for sentences, or none that a terminal or a job's log would show.
func (f Format) OnlyFigures() bool { return f == FormatCSV || f == FormatPrometheus || f == FormatXLSX }

// ParseFormat reads a format's name.
func ParseFormat(name string) (Format, error) {
	if name = strings.ToLower(name); !slices.Contains(Formats(), name) {
		return "", fmt.Errorf("use one of %s", strings.Join(Formats(), ", "))
	}
	return Format(name), nil
}

// Write renders a document. It writes nothing if rendering fails.
func Write(w io.Writer, d *Document, format Format) error {
	var out bytes.Buffer
	var err error
	switch format {
	case FormatTable:
		writeText(&out, d)
	case FormatMarkdown:
		writeMarkdown(&out, d)
	case FormatJSON:
		err = writeJSON(&out, d)
	case FormatCSV:
		err = writeCSV(&out, d)
	case FormatHTML:
		err = writeHTML(&out, d)
	case FormatPrometheus:
		err = writePrometheus(&out, d)
	case FormatXLSX:
		err = writeXLSX(&out, d)
	default:
		err = fmt.Errorf("unknown format %q", format)
	}
	if err != nil {
		return err
	}
	_, err = out.WriteTo(w)
	return err
}

// Plain makes text safe to show on one line. Line breaks and tabs become spaces. What
// could steer a terminal or reorder the text around it becomes U+FFFD.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t' || r == '\r':
			return ' '
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// PlainLines is [Plain] for each line of a text.
func PlainLines(text string) []string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = Plain(line)
	}
	return lines
}

// basis joins what the answer rests on into one line.
func (d *Document) basis() string {
	return strings.Join(slices.DeleteFunc([]string{d.Scope, d.Window.String()}, func(s string) bool { return s == "" }), "; ")
}
