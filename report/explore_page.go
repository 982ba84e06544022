package report

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/hindcast/hindcast/answer/explore"
	"github.com/hindcast/hindcast/recommend"
)

// ExploreScript is the page's only script. It fetches the page again when a control moves.
//
//go:embed explore.js
var ExploreScript []byte

// The names of the files that the page offers.
const DiffDownload, PolicyDownload = "what-if.diff", "what-if.yaml"

// Explorer draws the what-if page.
type Explorer struct {
	*explore.Explorer
	// Inputs are the arguments that give another command the same log and policy.
	Inputs []string
	// Warn adds the log's warnings to a document.
	Warn func(*Document)
}

// WhatIf is one state of the page. Where there is a fault, it stands in the place of the result.
type WhatIf struct {
	Position explore.Position
	Answer   *explore.Answer
	Fault    error
	// Search and SearchFault are both nil unless one was asked for.
	Search      *recommend.Result
	SearchFault error
}

type exploreView struct {
	pageView
	Title string
	// Query is the page's own, without the search that led to it.
	Query                   template.URL
	Figures, Search, Change sectionView
	Downloads               []string
	Workload                controlView
	Conditions, Goal        []controlView
	Groups                  []*groupView
	// Elsewhere are the moved settings of other workloads, which the form must keep.
	Elsewhere []controlView
}

type groupView struct {
	Title    string
	Open     bool
	Controls []controlView
}

type controlView struct {
	*explore.Control
	Label string
	At    int
	Idle  bool
	// Listed values have no order, and get a list in the place of a slider.
	Listed bool
}

// Last is the index of its last value.
func (c controlView) Last() int { return len(c.Values) - 1 }

// JSON gives the script its values.
func (c controlView) JSON() (string, error) {
	text, err := json.Marshal(c.Values)
	return string(text), err
}

// WritePage renders the whole page.
func (x *Explorer) WritePage(w io.Writer, state WhatIf) error {
	d, v := &Document{Command: "explore"}, exploreView{Title: "No prediction"}
	if state.Fault == nil {
		d = exploreDocument(state.Answer)
		v.Title, v.Figures, v.Change = d.Answer().Title, d.Answer().view(nil), changeSection(state.Answer).view(nil)
		if diff := state.Answer.Diff; diff.Applies && diff.Text != "" {
			v.Downloads = append(v.Downloads, DiffDownload)
		}
		v.Downloads = append(v.Downloads, PolicyDownload)
	} else {
		d.Doubt("This cannot be replayed: " + state.Fault.Error() + ".")
	}
	switch {
	case state.SearchFault != nil:
		v.Search = (&Section{Title: "What recommend found", Blocks: []Block{Caveat(state.SearchFault.Error())}}).view(nil)
	case state.Search != nil:
		v.Search = searchWords(state.Search, x.recommendCommand(state.Position)).view(nil)
	}
	x.Warn(d)
	v.pageView = d.view()
	x.addControls(&v, state.Position)
	return pageTemplate().ExecuteTemplate(w, "explore.html", v)
}

func (x *Explorer) recommendCommand(p explore.Position) string {
	args := append(slices.Clone(x.Inputs), "--minimize", x.Value(p, explore.Goal))
	if p[explore.MaxCost] > 0 {
		args = append(args, "--max-cost", x.Value(p, explore.MaxCost))
	}
	return recommendLine(args)
}

func (x *Explorer) addControls(v *exploreView, p explore.Position) {
	idle, workload, query := x.Idle(p), x.Value(p, explore.Workload), url.Values{}
	for i := range x.Controls {
		c := controlView{Control: &x.Controls[i]}
		if c.At, c.Idle = p[c.ID], idle[c.ID]; c.Idle && c.Setting != nil {
			c.At = c.Start
		}
		if c.At != c.Start {
			query.Set(c.ID, strconv.Itoa(c.At))
		}
		c.Label, c.Listed = controlLabels[c.ID], c.ID != explore.Traffic
		switch {
		case c.ID == explore.Workload:
			v.Workload = c
		case c.ID == explore.Goal, c.ID == explore.MaxCost:
			v.Goal = append(v.Goal, c)
		case c.Setting == nil:
			v.Conditions = append(v.Conditions, c)
		case slices.Contains(c.Setting.Workloads, workload):
			v.addSetting(c)
		case c.At != c.Start:
			v.Elsewhere = append(v.Elsewhere, c)
		}
	}
	// Timeouts and retries are what people come for, so breakers go last. All but the first groups start folded.
	slices.SortStableFunc(v.Groups, func(a, b *groupView) int { return cmp.Compare(a.rank(), b.rank()) })
	for _, g := range v.Groups[:min(len(v.Groups), 2)] {
		g.Open = true
	}
	v.Query = template.URL("?" + query.Encode()) //nolint:gosec // it holds only the controls' IDs and numbers
}

func (g *groupView) rank() int {
	if g.Controls[0].Setting.Breaker {
		return 1
	}
	return 0
}

func (v *exploreView) addSetting(c controlView) {
	s, title := c.Setting, "The whole request"
	routes := someNames(s.Routes)
	switch {
	case s.Breaker:
		title = "Breaker of " + cmp.Or(routes, "each route")
	case s.Step >= 0 && s.Key == "weight":
		title = fmt.Sprintf("Step %d: weights", s.Step+1)
	case s.Step >= 0:
		title = strings.TrimSuffix(fmt.Sprintf("Step %d: %s", s.Step+1, routes), ": ")
	case routes != "":
		title = routes
	}
	c.Label, c.Listed = cmp.Or(settingLabels[s.Key], strings.ReplaceAll(s.Key, "_", " ")), slices.Contains([]string{"classes", "chain", "rank_by"}, s.Key)
	i := slices.IndexFunc(v.Groups, func(g *groupView) bool { return g.Title == title })
	if i < 0 {
		i, v.Groups = len(v.Groups), append(v.Groups, &groupView{Title: title})
	}
	g := v.Groups[i]
	g.Controls, g.Open = append(g.Controls, c), g.Open || c.At != c.Start
}

var controlLabels = map[string]string{
	explore.Workload: "workload", explore.Traffic: "traffic", explore.FaultRoute: "trouble on", explore.FaultKind: "kind", explore.FaultLength: "lasting",
	explore.Goal: "make least", explore.MaxCost: "cost may rise by",
}

// settingLabels word the keys that do not speak for themselves.
var settingLabels = map[string]string{
	"first_token_timeout": "first-token timeout", "min_budget": "time that it needs to start", "max_attempts": "most attempts",
	"base": "first backoff", "cap": "longest backoff", "budget": "time for retries", "hedge": "hedge after",
	"hourly_budget_usd": "fallback budget an hour, USD", "daily_budget_usd": "fallback budget a day, USD", "max_price_multiple": "dearest fallback, times the primary",
	"failure_rate": "opens at a failure rate of", "consecutive_failures": "opens at failures in a row", "failure_count": "opens at a count of failures",
	"min_samples": "calls before the rate counts", "open_for": "stays open for", "probes": "good probes to close",
	"classes": "kinds of failure", "chain": "order", "rank_by": "strategy",
}
