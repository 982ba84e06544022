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

// foldersOf returns the folders in a path or an object's key, outermost first.
func foldersOf(path string) []string {
	names := strings.Split(filepath.ToSlash(path), "/")
	return names[:len(names)-1]
}

// partitions returns the key=value folders in a path, as Hive and warehouses write them.
func partitions(path string) map[string]string {
	found := map[string]string{}
	for _, folder := range foldersOf(path) {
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
	if workload, ok := partitions(f.origin)["workload"]; ok && o.wanted("", workload) != "true" && !slices.Contains(o.Workloads, workload) {
		return true
	}
	if o.Since.IsZero() && o.Until.IsZero() {
		return false
	}
	first, last, ok := f.folderTimes()
	from, to := o.window()
	return ok && (last.Before(from) || first.After(to))
}

// startsAfter reports whether what was last written at a time is too old to hold a wanted row, even one in local time.
func (o Options) startsAfter(written time.Time) bool {
	from, _ := o.window()
	return !written.IsZero() && written.Add(widestZone).Before(from)
}

// folderTimes returns the times between which a file's date folders place its rows.
func (f file) folderTimes() (first, last time.Time, ok bool) {
	folders := foldersOf(f.origin)
	for i := range folders {
		// A bare date on disk, or in what the user named, is as likely that of an export, which holds other days.
		// One further down decides alone, since a bucket's folder is passed over before those in it are seen.
		if i >= len(folders)-f.depth && !ok {
			if first, ok = bareDay(folders[:i+1]); ok {
				last = first.AddDate(0, 0, 1)
				break
			}
		}
		if strings.Contains(folders[i], "=") {
			first, last, ok = partitionDays(partitions(strings.Join(folders[:i+1], "/") + "/"))
		}
	}
	return first.Add(-widestZone), last.Add(widestZone), ok
}

// bareDay reads the last folders as 2026-03-01, which LiteLLM writes, or 2026/03/01, which Firehose does.
func bareDay(folders []string) (time.Time, bool) {
	day, err := time.Parse(time.DateOnly, folders[len(folders)-1])
	if err != nil {
		day, err = time.Parse("2006/01/02", strings.Join(folders[max(len(folders)-3, 0):], "/"))
	}
	// Other numbers, such as those of a team or a shard, may look like a date.
	return day, err == nil && day.Year() >= 2000 && day.Year() < 2100
}

// partitionDays returns the span that key=value folders stand for.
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
