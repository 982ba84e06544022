package ingest

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// blanks are the ways in which a number, time or class is written as unknown.
var blanks = []string{"", "-", "null", "none", "nan", "nat", "na", "n/a", "#n/a", "<na>", "nil", `\n`}

func isBlank(text string) bool {
	return slices.Contains(blanks, strings.ToLower(strings.TrimSpace(text)))
}

var (
	groupedNumber   = regexp.MustCompile(`^-?[1-9]\d{0,2}([, '_\x{a0}\x{202f}\x{2019}]\d{3})+(\.\d+)?$`)
	twoWayNumber    = regexp.MustCompile(`^-?[1-9]\d{0,2},\d{3}$`)
	notPartOfNumber = regexp.MustCompile(`[^-\d.]`)
)

// parseNumber reads what DuckDB's cast does not: digits in groups, a decimal comma and a dollar sign.
// It reports a number such as 1,234 as two-way, and reads it as a thousand and more.
func parseNumber(text string) (value float64, twoWay, ok bool) {
	text = strings.Trim(text, "$ \t\u00a0")
	twoWay = twoWayNumber.MatchString(text)
	if groupedNumber.MatchString(text) {
		text = notPartOfNumber.ReplaceAllString(text, "")
	}
	value, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	return value, twoWay, err == nil
}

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
