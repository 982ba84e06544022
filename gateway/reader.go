package gateway

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/hindcast/hindcast/internal/yamlfile"
	"github.com/hindcast/hindcast/routing"
)

// reader builds a Config from a gateway's file. It keeps the first fault that it meets.
type reader struct {
	Config
	err   error
	noted map[Note]bool
}

func (r *reader) fail(n *node, format string, args ...any) {
	if r.err == nil {
		message := strings.TrimPrefix(n.name()+": "+fmt.Sprintf(format, args...), ": ")
		r.err = &yamlfile.Error{File: r.source.file, Line: n.line, Message: message}
	}
}

func (r *reader) note(kind NoteKind, n *node, format string, args ...any) {
	note := Note{Kind: kind, Line: n.line, Key: n.name(), Text: fmt.Sprintf(format, args...)}
	if kind == NotModelled || kind == Stacked {
		note.value = n.fingerprint()
	}
	r.add(note)
}

// roughly notes a setting whose value the policy follows, though not in every detail.
func (r *reader) roughly(n *node, format string, args ...any) {
	r.add(Note{Kind: NotModelled, Line: n.line, Key: n.name(), Text: fmt.Sprintf(format, args...)})
}

func (r *reader) add(note Note) {
	if r.noted == nil {
		r.noted = map[Note]bool{}
	}
	if !r.noted[note] {
		r.noted[note], r.Notes = true, append(r.Notes, note)
	}
}

// leaveOut notes each of a section's keys that is switched on and has a reason in the table.
func (r *reader) leaveOut(section *node, reasons map[string]string) {
	for _, n := range section.items {
		if reason, ok := reasons[n.key]; ok && n.given() && !strings.EqualFold(n.text, "false") {
			r.note(NotModelled, n, "%s", reason)
		}
	}
}

// onlyKeys notes each of a section's keys that the gateway does not read.
func (r *reader) onlyKeys(section *node, known []string) {
	for _, n := range section.items {
		if !slices.Contains(known, n.key) {
			r.note(Ignored, n, "the gateway has no such key; the nearest is %q", yamlfile.Nearest(n.key, known))
		}
	}
}

// misspelt is onlyKeys for a section with more keys than those that matter here: it notes near misses only.
func (r *reader) misspelt(section *node, known ...string) {
	const typos = 2
	for _, n := range section.items {
		nearest := yamlfile.Nearest(n.key, known)
		if n.key != nearest && len(n.key) <= len(nearest)+typos && levenshtein.ComputeDistance(strings.ToLower(n.key), strings.ToLower(nearest)) <= typos {
			r.note(Ignored, n, "the gateway has no such key; the nearest is %q", nearest)
		}
	}
}

// number never repeats a value that is not a number, which could be a key.
func (r *reader) number(n *node, absent float64) float64 {
	if !n.given() {
		return absent
	}
	x, err := strconv.ParseFloat(strings.TrimSpace(n.text), 64)
	if err != nil || !(x >= 0 && x <= math.MaxInt32) {
		r.fail(n, "expected a number from 0 up, such as 2 or 0.5; where it comes from the environment, write its value in a copy of the file")
		return absent
	}
	return x
}

func (r *reader) count(n *node, absent int) int { return int(r.number(n, float64(absent))) }

func (r *reader) retries(n *node, absent int) int {
	count := r.count(n, absent)
	if count > routing.MaxRetries {
		r.fail(n, "%d is over the limit of %d retries", count, routing.MaxRetries)
	}
	return min(count, routing.MaxRetries)
}

// duration reads a number of units, or a number with a unit of its own. Absent is 0.
func (r *reader) duration(n *node, unit time.Duration) time.Duration {
	d, err := yamlfile.ParseDuration(n.text)
	if err != nil || d < 0 {
		d = time.Duration(math.Round(r.number(n, 0) * float64(unit)))
	}
	return min(d, routing.MaxDuration)
}

func (r *reader) flag(n *node) bool {
	on, err := yamlfile.ParseBool(n.text)
	if n.given() && err != nil {
		r.fail(n, "expected true or false")
	}
	return on
}

// addRoute adds a route unless one of its name is there already.
func (r *reader) addRoute(route routing.Route, at *node) {
	if len(r.Policy.Routes) == routing.MaxRoutes {
		r.fail(at, "over the limit of %d routes", routing.MaxRoutes)
	} else if r.Policy.RouteIndex(route.Name) < 0 {
		r.Policy.Routes = append(r.Policy.Routes, route)
		r.Policy.Lines["routes."+route.Name] = at.line
	}
}

// placedStep is a step and the part of the file that it comes from.
type placedStep struct {
	routing.Step
	at *node
}

// addWorkload gives w its chain. Every step brings a retry rule; the first step's becomes the workload's.
func (r *reader) addWorkload(w routing.Workload, at *node, chain []placedStep) {
	if len(r.Policy.Workloads) == routing.MaxWorkloads {
		r.fail(at, "over the limit of %d workloads", routing.MaxWorkloads)
	}
	if len(chain) == 0 {
		r.fail(at, "names no model to call")
	}
	if r.err != nil {
		return
	}
	if len(chain) > routing.MaxSteps {
		r.note(NotModelled, chain[routing.MaxSteps].at, "the chain of %q is followed for %d steps only", w.Name, routing.MaxSteps)
		chain = chain[:routing.MaxSteps]
	}
	path := "workloads." + w.Name
	w.Retry, r.Policy.Lines[path] = *chain[0].Retry, at.line
	for i, s := range chain {
		if reflect.DeepEqual(*s.Retry, w.Retry) {
			s.Retry = nil
		}
		w.Chain = append(w.Chain, s.Step)
		r.Policy.Lines[path+".chain."+strconv.Itoa(i)] = s.at.line
	}
	if len(chain) > 1 {
		r.Policy.Lines[path+".fallback"] = cmp.Or(r.Policy.Lines[path+".fallback"], chain[1].at.line)
	}
	r.Policy.Workloads = append(r.Policy.Workloads, w)
}

// stepOf returns a step over the members, adding up the weights of a route that is given twice.
func stepOf(members []routing.Member) routing.Step {
	var s routing.Step
	for _, m := range members {
		if i := slices.IndexFunc(s.Routes, func(other routing.Member) bool { return other.Route == m.Route }); i >= 0 {
			s.Routes[i].Weight += m.Weight
		} else {
			s.Routes = append(s.Routes, m)
		}
	}
	if len(s.Routes) == 1 {
		s.Route, s.Routes = s.Routes[0].Route, nil
	}
	return s
}

// modelRoute returns the route of a gateway that knows its targets by provider and model alone.
func modelRoute(provider, model string) routing.Route {
	return routing.Route{Name: strings.Trim(provider+"/"+model, "/"), Provider: provider, Model: model}
}

// allTraffic, as a workload's match, selects every request.
func allTraffic() map[string]string { return map[string]string{} }
