package spend

import (
	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
)

// addFixed books the monthly prices day by day, since they run on days without traffic too.
func (l *ledger) addFixed(in *analysis.Inputs, costs []analysis.FixedCost) {
	for _, c := range costs {
		if !c.USD.Known() {
			continue
		}
		first, last := in.FixedPeriod()
		for d := dayOf(first); d <= dayOf(last); d++ {
			from := routing.Time(d) * routing.Time(day)
			for g := range l.groups {
				if usd := figure.Number(in.FixedUSD(c, g, from, from.Add(day))); usd > 0 {
					b := l.balanceOf(account{day: d, group: uint16(g), route: uint16(in.RouteIndex(c.Route)), kind: routing.Primary, trigger: routing.Skipped})
					b.Fixed, b.Total = b.Fixed+usd, b.Total+usd
				}
			}
		}
	}
}

// addFixed adds the monthly prices to every month. They are no part of what is resampled, since traffic does not move them.
func (f *Forecast) addFixed(costs []analysis.FixedCost) {
	var usd figure.Number
	for _, c := range costs {
		usd += c.MonthlyUSD * c.Share
	}
	if !(usd > 0) {
		return
	}
	for _, q := range []*Quantiles{&f.Quantiles, f.Assumed} {
		if q != nil {
			q.P50, q.P90, q.P99 = q.P50+usd, q.P90+usd, q.P99+usd
		}
	}
	for i := range f.Otherwise {
		f.Otherwise[i].USD += usd
	}
}
