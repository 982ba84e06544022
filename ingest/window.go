package ingest

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// window returns the times between which rows are loaded.
func (o Options) window() (from, to time.Time) {
	from, to = time.Time{}, time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	if !o.Since.IsZero() {
		from = o.Since.Add(-WindowMargin)
	}
	if !o.Until.IsZero() {
		to = o.Until.Add(WindowMargin)
	}
	return from.UTC(), to.UTC()
}

// wanted returns the SQL condition on a row's start and workload. Either may be empty, and is then not tested.
func (o Options) wanted(start, workload string) string {
	conditions := []string{"true"}
	if from, to := o.window(); start != "" && (!o.Since.IsZero() || !o.Until.IsZero()) {
		conditions = append(conditions, fmt.Sprintf("%s BETWEEN '%s' AND '%s'", start, from.Format(time.DateTime), to.Format(time.DateTime)))
	}
	// The default workload is that of rows which name none.
	if workload != "" && len(o.Workloads) > 0 && !slices.Contains(o.Workloads, "default") {
		conditions = append(conditions, workload+" IN ("+quoteList(o.Workloads)+")")
	}
	return strings.Join(conditions, " AND ")
}

// partitions returns the key=value folders in a path, as Hive and warehouses write them.
func partitions(path string) map[string]string {
	found := map[string]string{}
	for folder := range strings.SplitSeq(filepath.Dir(path), string(filepath.Separator)) {
		if key, value, ok := strings.Cut(folder, "="); ok {
			if plain, err := url.PathUnescape(value); err == nil {
				value = plain
			}
			found[strings.ToLower(key)] = value
		}
	}
	return found
}

// A day's folder may be in local time, which is at most this far from UTC.
const widestZone = 14 * time.Hour

// skips reports whether a file's folders show that none of its rows is wanted, so that it need not be opened.
func (o Options) skips(f file) bool {
	keys := partitions(f.path)
	if workload, ok := keys["workload"]; ok && o.wanted("", workload) != "true" && !slices.Contains(o.Workloads, workload) {
		return true
	}
	first, last, ok := partitionDays(keys)
	from, to := o.window()
	return ok && (last.Add(widestZone).Before(from) || first.Add(-widestZone).After(to))
}

// partitionDays returns the span that date folders stand for.
func partitionDays(keys map[string]string) (from, to time.Time, ok bool) {
	for _, key := range []string{"date", "dt", "ds", "day", "event_date"} {
		for _, layout := range []string{time.DateOnly, "20060102"} {
			if day, err := time.Parse(layout, keys[key]); err == nil {
				return day, day.AddDate(0, 0, 1), true
			}
		}
	}
	month := keys["year"] + "-" + keys["month"]
	if day, err := time.Parse("2006-1-2", month+"-"+keys["day"]); err == nil {
		return day, day.AddDate(0, 0, 1), true
	}
	first, err := time.Parse("2006-1", month)
	return first, first.AddDate(0, 1, 0), err == nil
}
