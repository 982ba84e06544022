package ingest

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"
)

var timeSpellings = map[string]string{
	"2026/3/4 15:04":                                "2026-03-04T15:04:00Z",
	"4 Mar 2026, 3:04:05 pm":                        "2026-03-04T15:04:05Z",
	"Wed, 04 Mar 2026 15:04:05 GMT":                 "2026-03-04T15:04:05Z",
	"04/Mar/2026:15:04:05 -0500":                    "2026-03-04T20:04:05Z",
	"Mar 4, 2026 @ 15:04:05.250":                    "2026-03-04T15:04:05.25Z",
	"04.03.2026 15:04:05,5":                         "2026-03-04T15:04:05.5Z",
	"20260304T150405Z":                              "2026-03-04T15:04:05Z",
	"Wed Mar 04 2026 15:04:05 GMT+0100 (Some Time)": "2026-03-04T14:04:05Z",
	"3/14/26 12:00 AM":                              "2026-03-14T00:00:00Z",
	"2026-03-04 15:04:05 IST":                       "",
	"31/02/2026 10:00":                              "",
	"04:05.3":                                       "",
}

func TestParseTime(t *testing.T) {
	for text, want := range timeSpellings {
		got := ""
		if parsed, ok := parseTime(text, ""); ok && !parsed.twoWay {
			got = parsed.time.Format(time.RFC3339Nano)
		}
		if got != want {
			t.Errorf("%q was read as %q, want %q", text, got, want)
		}
	}
}

// A time that is read without a stated order must be the same under every order that can read it.
func FuzzParseTime(f *testing.F) {
	for text := range timeSpellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		free, ok := parseTime(text, "")
		if !ok || free.twoWay {
			return
		}
		if stated, ok := parseTime(text, DayFirst); ok && !stated.time.Equal(free.time) {
			t.Errorf("%q is %v, but %v with the day first", text, free.time, stated.time)
		}
	})
}

func FuzzParseNumber(f *testing.F) {
	f.Add("1,234.5", 1234.5)
	f.Add("$ 1 000", 0.001)
	f.Fuzz(func(t *testing.T, text string, x float64) {
		if value, twoWay, ok := parseNumber(text); twoWay && (!ok || math.Abs(value) < 1000) {
			t.Errorf("%q is two-way, and was read as %v", text, value)
		}
		if got, twoWay, ok := parseNumber(strconv.FormatFloat(x, 'f', -1, 64)); !math.IsNaN(x) && (got != x || twoWay || !ok) {
			t.Errorf("%v was read as %v", x, got)
		}
	})
}

// A probe that succeeds names columns that DuckDB can tell apart.
func FuzzProbe(f *testing.F) {
	f.Add([]byte(cleanCSV))
	f.Add([]byte("Title\r\n\r\na;A;;\"b\n\"\r\n1,5;2;3;4"))
	f.Add([]byte(cleanObjects[0] + "\n{\"a\":"))
	f.Add([]byte(`[{"data": [{"a": 1, "A": ""}]}]`))
	f.Fuzz(func(t *testing.T, data []byte) {
		table := &table{looks: map[string]string{}}
		probe := func() error { return table.probeCSV(bytes.NewReader(data)) }
		if looksLikeJSON(data) {
			probe = func() error { return table.probeJSON(bytes.NewReader(data), 1<<10) }
		}
		if probe() != nil {
			return
		}
		seen := map[string]bool{"": true}
		for _, c := range table.columns {
			name := string(bytes.ToLower([]byte(c.name)))
			if seen[name] {
				t.Errorf("the column %q is nameless or repeated", c.name)
			}
			seen[name] = true
		}
		if _, err := parseMapping("starter", []byte(strings.ReplaceAll(starterMapping(guessColumns(table)), ": UNIT", ": s"))); err != nil {
			t.Errorf("the starter mapping does not parse: %v", err)
		}
	})
}

func FuzzParseMapping(f *testing.F) {
	f.Add([]byte("columns: {latency_ms: took}\nunits: {latency_ms: s}\nvalues: {outcome: {a.b: accepted}}"))
	f.Add([]byte(`units: {"": s}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := parseMapping("mapping.yaml", data)
		if err != nil {
			wantError(t, err, "mapping.yaml")
			return
		}
		for field, unit := range m.Units {
			if unitsOf(field) == nil {
				t.Errorf("%q was given the unit %q", field, unit)
			}
		}
	})
}

func TestParseMillis(t *testing.T) {
	for text, want := range map[string]float64{
		"1200ms": 1200, "1,200 ms": 1200, "1.2s": 1200, "1,2 Sec": 1200, "1m3.5s": 63500, "PT1.5S": 1500, "250µs": 0.25,
		"00:00:01.2": 1200, "0 days 00:01:00.500000": 60500, "1,200 s": 0, "12 apples": 0, "ms": 0, "5s later": 0, "-1s": 0, "01:30": 0,
	} {
		if got, ok := parseMillis(text); got != want || ok != (want > 0) {
			t.Errorf("%q was read as %v, %t; want %v", text, got, ok, want)
		}
	}
}

func TestParseStatus(t *testing.T) {
	for text, want := range map[string]int{
		"503 Service Unavailable": 503, "HTTP 429": 429, "HTTP/1.1 200 OK": 200, "http_502": 502, "Error code: 400 - bad": 400, "Bad Gateway": 502,
		"TOO_MANY_REQUESTS": 429, "Rate limited (429)": 429, "success": 200, "5031": 0, "200 300": 0, "timeout": 0, "gpt-400": 0,
	} {
		if got, _ := parseStatus(text); got != want {
			t.Errorf("%q was read as %d, want %d", text, got, want)
		}
	}
}
