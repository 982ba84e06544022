package ingest

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// blanks are the ways in which a number, time or class is written as unknown.
var blanks = []string{
	"", "-", "--", "\u2013", "\u2014", "null", "none", "nan", "nat", "na", "n/a", "#n/a", "nil", `\n`, "undefined",
	"<na>", "<nil>", "<null>", "<none>", "<empty>", "(nil)", "(null)", "(none)", "(empty)", "(blank)", "(not set)",
}

func isBlank(text string) bool {
	return slices.Contains(blanks, strings.ToLower(strings.TrimSpace(text)))
}

var (
	groupedNumber   = regexp.MustCompile(`^-?[1-9]\d{0,2}([, '_\x{a0}\x{202f}\x{2019}]\d{3})+(\.\d+)?$`)
	twoWayNumber    = regexp.MustCompile(`^-?[1-9]\d{0,2},\d{3}$`)
	unitWord        = regexp.MustCompile(`(?i)^\s*(usd|us\$)|(usd|tokens?)\s*$`)
	notPartOfNumber = regexp.MustCompile(`[^-\d.]`)
)

func withoutUnit(number string) string {
	return strings.Trim(unitWord.ReplaceAllString(number, ""), "$ \t\u00a0")
}

// parseNumber reads what DuckDB's cast does not: digits in groups, a decimal comma, and the unit of money or tokens.
// It reports a number such as 1,234 as two-way, and reads it as a thousand and more.
func parseNumber(text string) (value float64, twoWay, ok bool) {
	text = withoutUnit(text)
	twoWay = twoWayNumber.MatchString(text)
	if groupedNumber.MatchString(text) {
		text = notPartOfNumber.ReplaceAllString(text, "")
	}
	value, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	return value, twoWay, err == nil
}

var (
	// As 1200ms, 1.2 s, 1m3.5s and ISO 8601's PT1.2S.
	durationPart = regexp.MustCompile(`^([\d.,]+)[ \x{a0}]?(\pL+) ?`)
	// As databases, Python and pandas print an interval.
	clockDuration = regexp.MustCompile(`^(?:0 days,? )?(\d\d?):(\d\d):(\d\d(?:\.\d+)?)$`)
)

// unitWords are the other spellings of each of timeUnits.
var unitWords = map[string][]string{
	"ns":  {"nsec", "nano", "nanos", "nanosecond", "nanoseconds"},
	"us":  {"µs", "μs", "usec", "usecs", "micro", "micros", "microsecond", "microseconds"},
	"ms":  {"msec", "msecs", "milli", "millis", "millisecond", "milliseconds"},
	"s":   {"sec", "secs", "second", "seconds"},
	"min": {"m", "mins", "minute", "minutes"},
}

// timeUnit returns the key in timeUnits for a word in lower case, or nothing.
func timeUnit(word string) string {
	for unit, words := range unitWords {
		if word == unit || slices.Contains(words, word) {
			return unit
		}
	}
	return ""
}

// parseMillis reads a duration that has its unit with it.
func parseMillis(text string) (ms float64, ok bool) {
	text = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "pt")
	if clockDuration.MatchString(text) {
		d, err := time.ParseDuration(clockDuration.ReplaceAllString(text, "${1}h${2}m${3}s"))
		return float64(d) / float64(time.Millisecond), err == nil
	}
	for text != "" {
		m := durationPart.FindStringSubmatch(text)
		if m == nil {
			return 0, false
		}
		// 1,200 ms is over a second, but 1,200 s could be either.
		value, twoWay, isNumber := parseNumber(m[1])
		scale := timeUnits[timeUnit(m[2])]
		if !isNumber || scale == 0 || twoWay && scale > 1 {
			return 0, false
		}
		ms, ok, text = ms+value*scale, true, text[len(m[0]):]
	}
	return ms, ok
}

// placeholder matches what is written where there is no value. A unit in a mapping may have scaled -1.
var placeholder = regexp.MustCompile(`(?i)^\s*(-(0\.0*)?(10*|9+)(\.0*)?(e[-+]\d+)?|[-+]?inf(inity)?|unknown|missing|[-?*\x{2013}\x{2014}]+|#[\w/]+[!?]|000[01]-.*|1970-01-01.*)\s*$`)

// nestedValue matches the start of an object or list, as JSON and programs print them. A name such as [prod] is neither.
var nestedValue = regexp.MustCompile(`^(?s:\{\s*(?:\}|.*[:='"])|\[\s*(?:[]['"{]|(?:-?[\d.]+|true|false|null)\]$|[^]]*,))`)

// DateOrder says how to read a date such as 03/04/2026.
type DateOrder string

// The date orders. Without one, a file must hold a date that can be read only one way.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

// parsedTime is a time, and what its spelling says of the file's date order.
type parsedTime struct {
	time   time.Time
	proves DateOrder // the only order in which it is a date
	twoWay bool      // it is a different date in each order, and none was given
}

var (
	numericDate = regexp.MustCompile(`^(\d{1,2})([-/.])(\d{1,2})[-/.](\d{4}|\d\d)\b`)
	clockTime   = regexp.MustCompile(`(?i)(?:[T:_]|,? +(?:at +|@ +)?)(\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?)[ \x{202f}]?([ap]m)?`)
	utcSuffix   = regexp.MustCompile(`(?i)\s*(z|utc|gmt)$`)
	zoneOffset  = regexp.MustCompile(`(?i)\s*(?:utc|gmt)?([-+]\d\d):?(\d\d)?(?: [a-z]{3,5}| \([a-z ]+\))?$`)
	weekday     = regexp.MustCompile(`(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +`)
)

// dateLayouts are the spellings of a day that cannot be misread.
var dateLayouts = []string{
	"2006-1-2", "2006/1/2", "2006.1.2", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06", "2/Jan/2006",
	"Jan 2, 2006", "Jan 2 2006", "January 2, 2006", "January 2 2006",
}

// parseTime reads a day and a time of day as people and spreadsheets write them.
// A time without a zone is UTC. A zone's abbreviation is refused, since most name several zones.
func parseTime(text string, order DateOrder) (parsedTime, bool) {
	text = weekday.ReplaceAllString(strings.TrimSpace(text), "")
	for _, layout := range []string{"20060102T150405Z0700", "20060102T150405"} {
		if t, err := time.Parse(layout, text); err == nil {
			return parsedTime{time: t.UTC()}, true
		}
	}
	at := clockTime.FindStringSubmatchIndex(text)
	if at == nil {
		return parsedTime{}, false
	}
	day, ok := parseDay(text[:at[0]], order)
	if !ok {
		return parsedTime{}, false
	}
	layout, clock := "15:04:05", text[at[2]:at[3]]
	if strings.Count(clock, ":") == 1 {
		clock += ":00"
	}
	if at[4] >= 0 {
		layout, clock = "3:04:05PM", clock+strings.ToUpper(text[at[4]:at[5]])
	}
	offset, zone := "+0000", utcSuffix.ReplaceAllString(text[at[1]:], "")
	if m := zoneOffset.FindStringSubmatch(zone); m != nil && len(m[0]) == len(zone) {
		offset = (m[1] + m[2] + "00")[:5]
	} else if zone != "" {
		return parsedTime{}, false
	}
	t, err := time.Parse(time.DateOnly+" "+layout+" -0700", day.time.Format(time.DateOnly)+" "+clock+" "+offset)
	day.time = t.UTC()
	return day, err == nil
}

func parseDay(text string, order DateOrder) (parsedTime, bool) {
	m := numericDate.FindStringSubmatch(text)
	if m == nil || len(m[0]) != len(text) {
		for _, layout := range dateLayouts {
			if t, err := time.Parse(layout, text); err == nil {
				return parsedTime{time: t}, true
			}
		}
		return parsedTime{}, false
	}
	year := "2006"[4-len(m[4]):]
	text = m[1] + "/" + m[3] + "/" + m[4]
	dayFirst, dayErr := time.Parse("2/1/"+year, text)
	monthFirst, monthErr := time.Parse("1/2/"+year, text)
	switch {
	case order == MonthFirst:
		return parsedTime{time: monthFirst}, monthErr == nil
	case order == DayFirst || m[2] == "." && dayErr == nil: // nobody writes the month first with dots
		return parsedTime{time: dayFirst}, dayErr == nil
	case dayErr != nil:
		return parsedTime{time: monthFirst, proves: MonthFirst}, monthErr == nil
	case monthErr != nil:
		return parsedTime{time: dayFirst, proves: DayFirst}, true
	}
	return parsedTime{time: dayFirst, twoWay: !dayFirst.Equal(monthFirst)}, true
}
