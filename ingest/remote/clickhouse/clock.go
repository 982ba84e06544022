package clickhouse

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/hindcast/hindcast/ingest/remote"
)

// clock is a column of times. Its conditions compare the bare column with constants, so that the table's index serves them.
type clock column

// A row is dated if its time lies between these. ClickHouse writes 1970 for none, and its DateTime ends in 2106.
var (
	earliest = time.Date(1974, 1, 1, 0, 0, 0, 0, time.UTC)
	latest   = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
)

var timeName = regexp.MustCompile(`(?i)time|date|start|end|stamp|creat|beg[ai]n|when|(^|_)(at|ts|t)($|_)|At$`)

// utcText matches the times whose order as text is their order in time, if all have one separator.
func utcText(separator string) string {
	return quote(`^\d{4}-\d\d-\d\d` + separator + `\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]00(:?00)?)?$`)
}

// peekAtTimes learns from the first rows how numbers and text hold times. A row that holds its own in another way counts as undated.
func (t *Table) peekAtTimes(ctx context.Context) error {
	var peeked []*column
	var names, terms []string
	for i := range t.columns {
		switch c := &t.columns[i]; {
		case c.Kind == remote.Number:
			terms = append(terms, "max("+c.number()+")", "0")
		case c.base == "String" && timeName.MatchString(c.Name):
			terms = append(terms, fmt.Sprintf("countIf(match(%s, %s))", c.text(), utcText("T")), fmt.Sprintf("countIf(match(%s, %s))", c.text(), utcText(" ")))
		default:
			continue
		}
		peeked, names = append(peeked, &t.columns[i]), append(names, t.columns[i].sql())
	}
	if len(peeked) == 0 {
		return nil
	}
	rest := fmt.Sprintf("FROM (SELECT %s FROM %s LIMIT 1000)", strings.Join(names, ", "), strings.TrimSuffix(t.from, " FINAL"))
	err := t.selectNumbers(ctx, terms, rest, func(row []float64) {
		for i, c := range peeked {
			switch first, second := row[2*i], row[2*i+1]; {
			case c.Kind == remote.Number:
				for c.perSecond = 1; first >= 1e11*c.perSecond && c.perSecond < 1e9; {
					c.perSecond *= 1e3
				}
			case first+second > 0:
				c.TimeInText, c.separator = true, map[bool]string{true: "T", false: " "}[first >= second]
			}
		}
	})
	if hasCode(err, accessDenied) { // the user may read some columns only, which may be all that are needed
		return nil
	}
	return err
}

func (c clock) literal(t time.Time) string {
	switch c.Kind {
	case remote.Time:
		return fmt.Sprintf("toDateTime(%d)", t.Unix())
	case remote.Number:
		return strconv.FormatInt(t.Unix()*int64(max(c.perSecond, 1)), 10)
	}
	return quote(t.UTC().Format("2006-01-02" + c.separator + "15:04:05"))
}

// within is whether a row's time is in [from, to), to the second. Either may be zero. It may be NULL.
func (c clock) within(from, to time.Time) string {
	if from.Before(earliest) {
		from = earliest
	}
	if to.IsZero() || to.After(latest) {
		to = latest
	}
	if to.Before(from) {
		to = from
	}
	value := column(c).sql()
	if strings.HasPrefix(c.base, "Decimal") { // which would overflow on the last bound
		value = column(c).number()
	}
	sql := fmt.Sprintf("%s >= %s AND %[1]s < %[3]s", value, c.literal(from), c.literal(to.Add(time.Second-1)))
	if c.Kind == remote.Text {
		sql += fmt.Sprintf(" AND match(%s, %s)", value, utcText(c.separator))
	}
	return sql
}

// holds is like within, and never NULL.
func (c clock) holds(from, to time.Time) string {
	if c.nullable {
		return "ifNull(" + c.within(from, to) + ", 0)"
	}
	return c.within(from, to)
}

func (c clock) dated() string { return c.holds(earliest, latest) }

// instant is a dated row's time in Unix seconds, and second that without its fraction.
func (c clock) instant() string {
	switch c.Kind {
	case remote.Time:
		return column(c).number()
	case remote.Number:
		return fmt.Sprintf("(%s / %g)", column(c).number(), max(c.perSecond, 1))
	}
	return fmt.Sprintf(`(%s + toFloat64OrZero(concat('0', extract(%s, '\\.\\d+'))))`, c.second(), column(c).text())
}

func (c clock) second() string {
	if c.Kind == remote.Text {
		return fmt.Sprintf("toInt64(toDateTimeOrZero(substring(%s, 1, 19), 'UTC'))", column(c).text())
	}
	return "toInt64(" + c.instant() + ")"
}
