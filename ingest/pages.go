package ingest

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/internal/warning"
)

// totalKeys are the folded names under which an API's page counts the rows of all pages.
var totalKeys = strings.Fields("total totalitems totalcount totalrows totalresults")

// statedTotal returns that count, or 0.
func statedTotal(page jsonObject) (total int64) {
	for key, value := range page {
		var count int64
		var inner jsonObject
		if slices.Contains(totalKeys, fold(key)) && json.Unmarshal(value, &count) == nil {
			total = max(total, count)
		} else if (key == "meta" || key == "pagination") && json.Unmarshal(value, &inner) == nil {
			total = max(total, statedTotal(inner))
		}
	}
	return total
}

// warnPartial points out an export of which pages are missing, both from this load and from the store.
func (l *loader) warnPartial(ctx context.Context, sources []*source) error {
	paged := slices.DeleteFunc(slices.Clone(sources), func(src *source) bool { return src.total == 0 })
	for len(paged) > 0 {
		first := paged[0]
		var total, held int64
		if err := l.conn.QueryRowContext(ctx, "SELECT coalesce(sum(rows), 0)::BIGINT FROM sources WHERE format = ?", first.format.Name).Scan(&held); err != nil {
			return err
		}
		for i, src := range sources {
			if src.format != first.format || src.total == 0 {
				continue
			}
			// A page lists rows that are no calls too, so those that it added give way to all that it has.
			var listed int64
			if err := l.conn.QueryRowContext(ctx, "SELECT count(*) FROM "+src.scan([]string{src.columns[0].name}, false)).Scan(&listed); err != nil {
				return err
			}
			added := l.summary.Sources[i]
			total, held = max(total, src.total), held+listed-added.Rows-added.Duplicates
		}
		if held < total {
			l.warnf(warning.Grave, "%s: the export is partial: it says that it has %d rows, and its pages here hold %d. Totals and rates cover only those; "+
				"fetch the other pages and load them with it", first.name(), total, held)
		}
		paged = slices.DeleteFunc(paged, func(src *source) bool { return src.format == first.format })
	}
	return nil
}
