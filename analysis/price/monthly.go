package price

import (
	"slices"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// Month is the time that a monthly price pays for.
const Month = 30 * 24 * time.Hour

// prepay settles a route whose monthly price pays for all its calls. Gateways still log those at the model's list price, which nobody is billed.
func (r *Route) prepay(stated routing.Price) {
	r.Prepaid, r.Price, r.Source, r.mean = true, stated, InPolicy, Flat(stated.Rates())
	r.Price.Abandoned = routing.BillNone
	for i := range r.Models {
		m := &r.Models[i]
		m.Tariff, m.Source, m.Bills, m.prepaid = r.mean, InPolicy, nil, true
	}
}

// logsCosts reports whether the log gives the route's answers a cost, other than one that is known to be 0.
func (r *Route) logsCosts() bool {
	return slices.ContainsFunc(r.Models, func(m Model) bool { return m.logsCosts() })
}

func (m *Model) logsCosts() bool {
	return m.Costed > 0 && len(m.Bills) == 0 || slices.ContainsFunc(m.Bills, func(b Bill) bool { return b.USD > 0 })
}
