package report

import (
	"maps"
	"slices"

	"github.com/hindcast/hindcast/answer/spend"
)

// spendSheet has the finest split and no subtotals, so that a spreadsheet can sum or pivot any column.
// The columns for what is unsplit, fixed or unpriced are there only when something is.
func spendSheet(r *spend.Result) *Table {
	t := &Table{Columns: append(slices.Clone(r.Dimensions), "attempts")}
	var parts []int
	for i, name := range spend.PartNames {
		if (name != "unsplit" || len(r.HiddenFallbacks) > 0) && (name != "fixed" || r.Total.Fixed > 0) {
			parts, t.Columns = append(parts, i), append(t.Columns, name+"_usd")
		}
	}
	t.Columns = append(t.Columns, "total_usd")
	if len(r.UnpricedRoutes) > 0 {
		t.Columns = append(t.Columns, "unpriced_attempts")
	}
	t.Columns = append(t.Columns, "fallback_cost_usd", "fallback_premium_usd")
	for _, row := range r.Rows {
		cells := rowStart(row)
		for _, i := range parts {
			cells = append(cells, USD(*row.Parts()[i]))
		}
		t.Row(append(append(cells, totalCells(r, &row.Split)...), USD(row.FallbackCost), USD(row.Premium))...)
	}
	return t
}

// overviewSheet has the same rows, in the parts and words of the page.
func overviewSheet(r *spend.Result) *Table {
	names, amounts := overviewColumns(r)
	t := &Table{Title: "Spend data", Columns: slices.Concat(r.Dimensions, []string{"attempts"}, names, totalColumns(r), []string{"fallback premium"})}
	for _, row := range r.Rows {
		t.Row(slices.Concat(rowStart(row), amounts(&row.Split), totalCells(r, &row.Split), []Cell{USD(row.Premium)})...)
	}
	return t
}

func rowStart(row spend.Row) (cells []Cell) {
	for _, value := range row.Values {
		cells = append(cells, Text(value))
	}
	return append(cells, Count(row.Attempts))
}

func (d *Document) gaugeSpend(r *spend.Result) {
	d.gauge("known_cost_usd", USD(r.Total.Total), nil)
	d.gauge("unpriced_attempts", Count(r.Total.Unpriced), nil)
	d.gauge("fallback_share", Share(r.FallbackShare), nil)
	d.gauge("fallback_premium_usd", USD(r.Total.Premium), nil)
	if r.RealUSD != nil {
		d.gauge("real_spend_usd", USD(*r.RealUSD), nil)
	}
	for i := 0; r.Outlook != nil && i < len(r.Outlook.Periods); i++ {
		p := &r.Outlook.Periods[i]
		d.gauge("forecast_expected_usd", USD(p.Expected), labels{"period", p.Name})
		d.gauge("forecast_bad_case_usd", USD(p.Bad), labels{"period", p.Name})
	}
	d.gaugeRows("split_", d.Sheet, len(r.Dimensions))
	for _, name := range slices.Sorted(maps.Keys(r.Workloads)) {
		d.gaugeSet("", &r.Workloads[name].Set, labels{"workload", name})
		d.gauge("requests", Count(r.Workloads[name].Requests), labels{"workload", name})
	}
	if !r.Month.Withheld {
		d.gauge("month_p50_usd", USD(r.Month.P50), nil)
		d.gauge("month_p90_usd", USD(r.Month.P90), nil)
		d.gauge("month_p99_usd", USD(r.Month.P99), nil)
	}
}
