package spend

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
)

// Split divides money into parts that do not overlap. Rejected is answers that failed validation or were
// refusals, Abandoned is attempts that were cut, cancelled or lost, and the rest goes by why the attempt was started.
type Split struct {
	Primary   figure.Number `json:"primary_usd"`
	Retry     figure.Number `json:"retry_usd"`
	Fallback  figure.Number `json:"fallback_usd"`
	Hedge     figure.Number `json:"hedge_usd"`
	Rejected  figure.Number `json:"rejected_usd"`
	Abandoned figure.Number `json:"abandoned_usd"`
	Total     figure.Number `json:"total_usd"`
	Attempts  figure.Number `json:"attempts"`
}

// PartNames names the parts in the order of [Split.Parts]. The first four are the kinds of attempt.
var PartNames = []string{"primary", "retry", "fallback", "hedge", "rejected", "abandoned"}

// Parts returns the parts, which add up to the total.
func (s *Split) Parts() [6]*figure.Number {
	return [...]*figure.Number{&s.Primary, &s.Retry, &s.Fallback, &s.Hedge, &s.Rejected, &s.Abandoned}
}

func (s *Split) add(other *Split) {
	for i, part := range other.Parts() {
		*s.Parts()[i] += *part
	}
	s.Total, s.Attempts = s.Total+other.Total, s.Attempts+other.Attempts
}

// Line is the spend under one value of a dimension. The name is empty for requests without a value.
type Line struct {
	Name string `json:"name,omitempty"`
	Split
}

// Row is the spend under one value of every dimension.
type Row struct {
	Values []string
	Split
}

// Rescue is what one way of saving a request cost a workload.
type Rescue struct {
	Workload string       `json:"workload"`
	By       routing.Kind `json:"by"`
	// Answers is how many requests it answered, and USD the cost of all its attempts, wasted ones included.
	Answers figure.Number `json:"answers"`
	USD     figure.Number `json:"spend_usd"`
	// Each is USD per answer, and Usual the same for first attempts.
	Each  figure.Number `json:"usd_per_rescued_answer"`
	Usual figure.Number `json:"usd_per_primary_answer"`
}

// The dimensions that every ledger has.
const (
	byDay      = "day"
	byWorkload = "workload"
	byRoute    = "route"
	byTrigger  = "trigger"
)

// charge is one attempt.
type charge struct {
	arrival      routing.Time
	group, route uint16
	// kind is Fallback for every attempt on a later step but a hedge. trigger is Skipped when no failure came before.
	kind           routing.Kind
	trigger, class routing.Class
	abandoned      bool
	usd, weight    float64
}

type account struct {
	day          int32
	group, route uint16
	kind         routing.Kind
	trigger      routing.Class
}

type balance struct {
	Split
	answers float64
}

// ledger adds up charges.
type ledger struct {
	groups   []model.Group
	routes   []string
	accounts map[account]*balance
	usd      float64
}

const day = 24 * time.Hour

func (l *ledger) add(c *charge) {
	key := account{int32(c.arrival / routing.Time(day)), c.group, c.route, c.kind, c.trigger}
	b := l.accounts[key]
	if b == nil {
		b = &balance{}
		l.accounts[key] = b
	}
	part, usd := b.Parts()[c.kind], figure.Number(c.usd*c.weight)
	switch {
	case c.abandoned:
		part = &b.Abandoned
	case c.class == routing.Accepted:
		b.answers += c.weight
	case c.class.Answered():
		part = &b.Rejected
	}
	*part += usd
	b.Total, b.Attempts, l.usd = b.Total+usd, b.Attempts+figure.Number(c.weight), l.usd+float64(usd)
}

func kindOf(kind routing.Kind, later bool) routing.Kind {
	if later && kind != routing.Hedge {
		return routing.Fallback
	}
	return kind
}

// loggedLedger books the log as it was measured, and tells past of each request.
func loggedLedger(in *analysis.Inputs, past *history) *ledger {
	t := in.Trace
	l := &ledger{groups: t.Groups, routes: t.Routes, accounts: map[account]*balance{}}
	for i := range t.Requests {
		q, usd := &t.Requests[i], 0.0
		c := charge{arrival: q.Arrival, group: q.Group, weight: t.WeightOf(i), class: routing.Skipped}
		for j := int(q.First); j < int(q.First)+int(q.Count); j++ {
			a, role := &t.Attempts[j], in.Roles[j]
			if c.trigger, c.kind = c.class, kindOf(role.Kind, role.Later); c.kind == routing.Hedge {
				c.trigger = routing.Skipped
			}
			c.route, c.class, c.abandoned, c.usd = a.Route, a.Class, analysis.Abandoned(a), in.CostUSD(i, j)
			l.add(&c)
			usd += c.usd
		}
		past.add(q.Arrival, q.Group, c.weight, usd)
	}
	return l
}

// replayedLedger books the mean of several replays. past may be nil.
func replayedLedger(ctx context.Context, source model.Source, p *routing.Policy, seed uint64, past *history) (*ledger, error) {
	const weight = 1.0 / replications
	replayer, traffic := sim.NewReplayer(source), source.Traffic()
	l := &ledger{groups: traffic.Groups, accounts: map[account]*balance{}}
	for _, r := range traffic.Routes {
		l.routes = append(l.routes, r.Name)
	}
	hooks := &sim.Hooks{Attempt: func(e *sim.AttemptEvent) {
		a := &traffic.Arrivals[e.Call.Request]
		l.add(&charge{a.At, a.Group, uint16(e.Call.Route), kindOf(e.Kind, e.Step > 0), e.Trigger, e.Class, e.Abandoned, e.CostUSD, weight})
	}}
	if past != nil {
		hooks.Request = func(e *sim.RequestEvent) {
			past.add(traffic.Arrivals[e.Request].At, traffic.Arrivals[e.Request].Group, weight, e.CostUSD)
		}
	}
	for i := 0; i < replications && ctx.Err() == nil; i++ {
		if _, err := replayer.Run(p, sim.RunOptions{Seed: seed, Replication: i, Hooks: hooks}); err != nil {
			return nil, err
		}
	}
	return l, ctx.Err()
}

// sorted lists the accounts in a fixed order, so that sums come out the same each time.
func (l *ledger) sorted() []account {
	return slices.SortedFunc(maps.Keys(l.accounts), func(a, b account) int {
		return cmp.Or(cmp.Compare(a.day, b.day), cmp.Compare(a.group, b.group), cmp.Compare(a.route, b.route),
			cmp.Compare(a.kind, b.kind), cmp.Compare(a.trigger, b.trigger))
	})
}

// triggerName says what led to the account's attempts.
func (a account) triggerName() string {
	switch {
	case a.kind == routing.Hedge:
		return "slow"
	case a.trigger != routing.Skipped:
		return a.trigger.String()
	case a.kind == routing.Fallback:
		return "skipped" // a breaker or a limit barred the first step
	}
	return "none"
}

// rows returns the dimensions, without the fields that no request has, and a row for each combination of their values.
func (l *ledger) rows(fields []string) (dimensions []string, rows []Row) {
	dimensions = []string{byDay, byWorkload, byRoute, byTrigger}
	fixed := len(dimensions)
	for _, field := range fields {
		if !slices.Contains(dimensions, field) && slices.ContainsFunc(l.groups, func(g model.Group) bool { return g.Field(field) != "" }) {
			dimensions = append(dimensions, field)
		}
	}
	merged := map[string]*Row{}
	for _, a := range l.sorted() {
		date := (routing.Time(a.day) * routing.Time(day)).UTC().Format(time.DateOnly)
		values := []string{date, l.groups[a.group].Workload, l.routes[a.route], a.triggerName()}
		for _, field := range dimensions[fixed:] {
			values = append(values, l.groups[a.group].Field(field))
		}
		key := strings.Join(values, "\x00")
		if merged[key] == nil {
			merged[key] = &Row{Values: values}
		}
		merged[key].add(&l.accounts[a].Split)
	}
	for _, key := range sortedKeys(merged) {
		rows = append(rows, *merged[key])
	}
	return dimensions, rows
}

// sumRows returns the total, and its split by each dimension: days in order, anything else dearest first.
func sumRows(dimensions []string, rows []Row) (total Line, by map[string][]Line) {
	for i := range rows {
		total.add(&rows[i].Split)
	}
	by = map[string][]Line{}
	for d, dimension := range dimensions {
		sums := map[string]*Split{}
		for i := range rows {
			name := rows[i].Values[d]
			if sums[name] == nil {
				sums[name] = &Split{}
			}
			sums[name].add(&rows[i].Split)
		}
		for _, name := range sortedKeys(sums) {
			by[dimension] = append(by[dimension], Line{name, *sums[name]})
		}
		if dimension != byDay {
			slices.SortStableFunc(by[dimension], func(a, b Line) int {
				return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(b.Attempts, a.Attempts))
			})
		}
	}
	return total, by
}

func (l *ledger) rescues() []Rescue {
	type sums [routing.Hedge + 1]struct{ usd, answers float64 }
	byName := map[string]*sums{}
	for _, a := range l.sorted() {
		name := l.groups[a.group].Workload
		if byName[name] == nil {
			byName[name] = &sums{}
		}
		s, b := &byName[name][a.kind], l.accounts[a]
		s.usd, s.answers = s.usd+float64(b.Total), s.answers+b.answers
	}
	rescues := []Rescue{}
	for _, name := range sortedKeys(byName) {
		usual := byName[name][routing.Primary]
		for kind := routing.Retry; kind <= routing.Hedge; kind++ {
			if s := byName[name][kind]; s.usd != 0 || s.answers > 0 {
				rescues = append(rescues, Rescue{
					Workload: name, By: kind, Answers: figure.Number(s.answers), USD: figure.Number(s.usd),
					Each: figure.Number(figure.Ratio(s.usd, s.answers)), Usual: figure.Number(figure.Ratio(usual.usd, usual.answers)),
				})
			}
		}
	}
	return rescues
}
