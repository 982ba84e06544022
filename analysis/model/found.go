package model

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/internal/yamlfile"
	"github.com/hindcast/hindcast/routing"
)

// sayFound tells of each pool, cache and habit of callers that was fitted, since no policy states it and predictions keep to it.
func (m *Model) sayFound() {
	for _, r := range m.routes {
		if v := r.server; v.pools != nil && v.routes[0] == r && m.trace.tick() < time.Second {
			m.sayServer(v)
		}
		if r.inferredTTL {
			ttl := yamlfile.FormatDuration(r.cacheTTL.Round(time.Second))
			m.foundf("route %q keeps a session's prompt cached for about %s. Predictions keep to that%s", r.name, ttl, m.offer("cache_ttl: "+ttl))
		}
	}
	said := make([]bool, len(m.workloads))
	for g, w := range m.workloadOf {
		if habits := m.habitsText(w); habits != "" && !said[w] {
			m.foundf("callers of %q %s. They do so in predictions too", m.trace.Groups[g].Workload, habits)
		}
		said[w] = true
	}
}

func (m *Model) foundf(format string, args ...any) {
	m.warnf(warning.Note, format, args...)
	m.Found = append(m.Found, m.Warnings[len(m.Warnings)-1])
}

// offer ends a finding with the keys that would state it. A gateway's config has none, and needs none, since predictions keep to what was found.
func (m *Model) offer(keys string) string {
	return m.keys.Either("; if it is right, add to the route: "+keys, "")
}

// offerQuota ends a finding with its quota. A gateway's rates also steer its traffic, so nobody is told to add them.
func (m *Model) offerQuota(t QuotaTerms) string {
	return m.keys.Either(m.offer(m.spellQuota(t)), ": "+m.spellQuota(t))
}

// spellQuota writes a quota in a policy's keys, or for a gateway's config in words, with any keys that it has.
func (m *Model) spellQuota(t QuotaTerms) string {
	var rates []string
	for kind, unit := range [...]string{"requests", "tokens"} {
		if rate := t.rate(kind); rate != nil {
			text := fmt.Sprintf("%.0f %s a minute", *rate, unit)
			if key := [...]string{m.keys.RequestRate, m.keys.TokenRate}[kind]; key != "" {
				text += " (" + key + ")"
			}
			rates = append(rates, text)
		}
	}
	return m.keys.Either("limits: "+t.text(), strings.Join(rates, " and "))
}

func (m *Model) sayServer(v *server) {
	p := &v.pools[0]
	var found, keys []string
	switch {
	case v.stated:
	case p.Places > 0:
		found, keys = append(found, "acts like "+placesText(p.Places, 0)), append(keys, fmt.Sprintf("concurrency: %d", p.Places))
	default:
		found = append(found, "shows no single queue")
	}
	if p.Queue != nil && v.routes[0].loggedLimits.Queue == nil {
		found, keys = append(found, fmt.Sprintf("turns calls away once it holds %d", p.Room())), append(keys, fmt.Sprintf("queue: %d", *p.Queue))
	}
	const noticeable = 1.05
	if slower := p.Pace.Slowdown(len(p.Pace)) / p.Pace.Slowdown(v.fewest); slower >= noticeable {
		found = append(found, fmt.Sprintf("is %.1f times slower with %d calls than with %d", slower, len(p.Pace), v.fewest))
	}
	if routing.Or(p.KeepsCut, false) && v.routes[0].loggedLimits.KeepsCutCalls == nil {
		found, keys = append(found, "goes on with calls that were cut"), append(keys, "keeps_cut_calls: true")
	}
	if len(found) == 0 {
		return
	}
	text := strings.Join(found, ", ")
	if v.fullest > 0 {
		text += fmt.Sprintf("; %.0f%% full at the peak", 100*v.fullest)
	}
	if text += ". Predictions keep to that"; len(keys) > 0 {
		text += m.offer("limits: {" + strings.Join(keys, ", ") + "}")
	}
	m.foundf("route %q %s", v.routes[0].name, text)
}

func (m *Model) habitsText(workload int) string {
	var habits []string
	if h := m.workloads[workload].hangUp; h.after > 0 {
		text := "hang up after " + yamlfile.FormatDuration(h.after.Round(100*time.Millisecond))
		if percent := math.Round(100 * h.leaving.mean()); percent < 100 {
			text += fmt.Sprintf(" (%.0f%% of them)", percent)
		}
		habits = append(habits, text)
	}
	if m.resends != nil && m.resends.habits[workload] != nil {
		h, times := m.resends.habits[workload], 1
		for times < mostSendings && h.bySending[times].mean() > 0.5 {
			times++
		}
		habits = append(habits, fmt.Sprintf("send a failed request up to %d times in all", times+1))
	}
	return strings.Join(habits, " and ")
}
