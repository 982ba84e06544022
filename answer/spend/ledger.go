package spend

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment"
)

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

// IsTime reports whether a dimension splits the log into periods.
func IsTime(dimension string) bool {
	return slices.Contains(ingest.TimeFields, dimension)
}

// charge is one attempt.
type charge struct {
	account
	class       routing.Class
	abandoned   bool
	usd, weight float64
	// input and output count its tokens.
	input, output float32
}

type account struct {
	day          int32 // or noDay
	group, route uint16
	// kind is Fallback for every attempt on a later step but a hedge. trigger is Skipped when no failure came before.
	kind    routing.Kind
	trigger routing.Class
	// unplaced is set when the log cannot show whether those two are right.
	unplaced bool
}

// noDay is the day of a request without a start time.
const noDay = math.MinInt32

func dayOf(at routing.Time) int32 { return int32(at / routing.Time(day)) }

type balance struct {
	Split
	answers float64
}

// ledger adds up charges.
type ledger struct {
	groups    []model.Group
	routes    []string
	accounts  map[account]*balance
	primaries primaries
	// usd is the known spend on calls, and unpriced counts the attempts that it leaves out.
	usd, unpriced float64
	answered      bool
}

const day = 24 * time.Hour

func (l *ledger) balanceOf(a account) *balance {
	b := l.accounts[a]
	if b == nil {
		b = &balance{Split: Split{unplaced: a.unplaced}}
		l.accounts[a] = b
	}
	return b
}

func (l *ledger) add(c *charge) {
	b := l.balanceOf(c.account)
	part, usd := b.Parts()[c.kind], figure.Number(figure.Or(c.usd, 0)*c.weight)
	if math.IsNaN(c.usd) {
		b.Unpriced, l.unpriced = b.Unpriced+figure.Number(c.weight), l.unpriced+c.weight
	}
	switch {
	case c.abandoned:
		part = &b.Abandoned
	case c.class == routing.Accepted:
		b.answers += c.weight
	case c.class.Answered():
		part = &b.Rejected
	}
	switch *part += usd; {
	case c.kind >= routing.Fallback:
		premium := c.usd
		if c.class == routing.Accepted && !c.abandoned {
			premium -= l.primaries.usd(c.group, c.input, c.output)
		}
		b.FallbackCost, b.Premium = b.FallbackCost+usd, b.Premium+figure.Number(premium*c.weight)
		b.unpricedFallbacks = b.unpricedFallbacks || math.IsNaN(c.usd)
	case part == &b.Rejected:
		b.firstRejected += usd
	case part == &b.Abandoned:
		b.firstAbandoned += usd
	}
	l.answered = l.answered || c.class.Answered()
	b.Total, b.Attempts, l.usd = b.Total+usd, b.Attempts+figure.Number(c.weight), l.usd+float64(usd)
}

func kindOf(kind routing.Kind, later bool) routing.Kind {
	if later && kind != routing.Hedge {
		return routing.Fallback
	}
	return kind
}

// loggedLedger books the log as it was measured, and tells past of each request. hidden, by group, is set where the log hides fallbacks.
func loggedLedger(in *analysis.Inputs, hidden []bool, first primaries, past *history) *ledger {
	l := &ledger{groups: in.Trace.Groups, routes: in.Trace.Routes, accounts: map[account]*balance{}, primaries: first}
	for q := range in.Bills() {
		c, usd := charge{account: account{day: noDay, group: q.Group}, weight: q.Weight, class: routing.Skipped}, 0.0
		if q.Timed {
			c.day = dayOf(q.Arrival)
		}
		for j, role := range q.Roles {
			a := &q.Attempts[j]
			if c.trigger, c.kind = c.class, kindOf(role.Kind, role.Later); c.kind == routing.Hedge {
				c.trigger = routing.Skipped
			}
			c.route, c.class, c.abandoned, c.usd, c.unplaced = a.Route, a.Class, analysis.Abandoned(a), q.USD[j], role.Unplaced && hidden[q.Group]
			c.input, c.output = q.InputTokens, a.OutputTokens
			l.add(&c)
			usd += figure.Or(c.usd, 0)
		}
		if q.Timed {
			past.add(q.Arrival, q.Group, c.weight, usd)
		} else {
			past.strays += c.weight
		}
	}
	return l
}

// replayedLedger books the mean of several replays. hidden is as for loggedLedger. past may be nil.
func replayedLedger(ctx context.Context, source model.Source, p *routing.Policy, runs experiment.Runs, hidden []bool, first primaries, past *history) (*ledger, error) {
	weight := 1 / float64(runs.Histories)
	replayer, traffic := sim.NewReplayer(source), source.Traffic()
	l := &ledger{groups: traffic.Groups, accounts: map[account]*balance{}, primaries: first}
	for _, r := range traffic.Routes {
		l.routes = append(l.routes, r.Name)
	}
	running := map[int]float64{} // the known spend of each request so far
	hooks := &sim.Hooks{Attempt: func(e *sim.AttemptEvent) {
		a := &traffic.Arrivals[e.Call.Request]
		account := account{dayOf(a.At), a.Group, uint16(e.Call.Route), kindOf(e.Kind, e.Step > 0), e.Trigger, hidden[a.Group] && e.Step == 0}
		l.add(&charge{account, e.Class, e.Abandoned, e.CostUSD, weight, a.InputTokens, float32(e.Reply.OutputTokens)})
		running[e.Call.Request] += figure.Or(e.CostUSD, 0)
	}, Request: func(e *sim.RequestEvent) {
		if a := &traffic.Arrivals[e.Request]; past != nil {
			past.add(a.At, a.Group, weight, running[e.Request])
		}
		delete(running, e.Request)
	}}
	for i := 0; i < runs.Histories && ctx.Err() == nil; i++ {
		o := runs.History(i)
		o.Hooks = hooks
		if _, err := replayer.Run(p, o); err != nil {
			return nil, err
		}
	}
	return l, ctx.Err()
}

// sorted lists the accounts in a fixed order, so that sums come out the same each time.
func (l *ledger) sorted() []account {
	return slices.SortedFunc(maps.Keys(l.accounts), func(a, b account) int {
		return cmp.Or(cmp.Compare(a.day, b.day), cmp.Compare(a.group, b.group), cmp.Compare(a.route, b.route),
			cmp.Compare(a.kind, b.kind), cmp.Compare(a.trigger, b.trigger), strings.Compare(a.triggerName(), b.triggerName()))
	})
}

// triggerName says what led to the account's attempts.
func (a account) triggerName() string {
	switch {
	case a.unplaced:
		return "unknown"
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
		date := ""
		if a.day != noDay {
			date = (routing.Time(a.day) * routing.Time(day)).UTC().Format(time.DateOnly)
		}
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

// sumRows returns the total, and its split by each dimension: times in order, anything else dearest first.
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
		if !IsTime(dimension) {
			slices.SortStableFunc(by[dimension], func(a, b Line) int {
				return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(b.Attempts, a.Attempts))
			})
		}
	}
	return total, by
}

// rescues leaves out the workloads whose log does not show them.
func (l *ledger) rescues() []Rescue {
	type sums [routing.Hedge + 1]struct{ usd, answers float64 }
	byName, hidden := map[string]*sums{}, map[string]bool{}
	for _, a := range l.sorted() {
		name := l.groups[a.group].Workload
		if byName[name] == nil {
			byName[name] = &sums{}
		}
		s, b := &byName[name][a.kind], l.accounts[a]
		if s.usd, s.answers = s.usd+float64(b.Total-b.Fixed), s.answers+b.answers; b.Unpriced > 0 {
			s.usd = math.NaN()
		}
		hidden[name] = hidden[name] || a.unplaced
	}
	rescues := []Rescue{}
	for _, name := range sortedKeys(byName) {
		usual := byName[name][routing.Primary]
		for kind := routing.Retry; kind <= routing.Hedge; kind++ {
			if s := byName[name][kind]; !hidden[name] && (s.usd != 0 || s.answers > 0) {
				rescues = append(rescues, Rescue{
					Workload: name, By: kind, Answers: figure.Number(s.answers), USD: figure.Number(s.usd),
					Each: figure.Number(figure.Ratio(s.usd, s.answers)), Usual: figure.Number(figure.Ratio(usual.usd, usual.answers)),
				})
			}
		}
	}
	return rescues
}
