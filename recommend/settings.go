package recommend

import (
	"fmt"
	"slices"

	"github.com/hindcast/hindcast/gateway"
)

// Settings are what a search may change, for a person to change by hand. They are safe for concurrent use.
type Settings struct {
	List []Setting

	space  *space
	config *gateway.Config
}

// Setting is one of them, with the values that it may take.
type Setting struct {
	// Name is its path in the user's file, and Key the policy key that it amounts to.
	Name, Key string
	// Routes are those that it is set on, if any. Step is its place in the chain, or -1.
	Routes  []string
	Step    int
	Breaker bool
	// Workloads are those that it acts on.
	Workloads []string
	// Values are as the file would hold them. Current indexes them.
	Values  []string
	Current int
}

// Revised is a policy with some of its settings changed.
type Revised struct {
	gateway.Revision
	Edits []Edit
	// Idle marks the settings that have no effect, such as the window of a breaker that is off. They are left as they were.
	Idle []bool
}

// Settings lists what a search from here may change.
func (q Setup) Settings() (*Settings, error) {
	workloads, err := Question{Setup: q}.survey(&Result{Workloads: map[string]*Outcome{}})
	if err != nil {
		return nil, err
	}
	s := &Settings{space: spaceFor(q.Config, q.Experiment.Log.Current, workloads, q.Narrowed), config: q.Config}
	for _, k := range s.space.knobs {
		setting := Setting{Name: k.name, Key: k.key, Step: k.step, Breaker: k.breaker != "", Current: k.current}
		if k.route != "" {
			setting.Routes = append([]string{k.route}, k.peers...)
		}
		for _, w := range k.workloads {
			setting.Workloads = append(setting.Workloads, s.space.checked[w].name)
		}
		for _, x := range k.values {
			setting.Values = append(setting.Values, k.format(x))
		}
		s.List = append(s.List, setting)
	}
	return s, nil
}

// Revise returns the policy in which each setting has the value at its index. It fails where a gateway would refuse that mix.
func (s *Settings) Revise(at []int) (r Revised, err error) {
	rungs := make([]byte, len(at))
	for i, rung := range at {
		rungs[i] = byte(rung)
	}
	c := s.space.tidy(candidate(rungs))
	for i := range s.List {
		r.Idle = append(r.Idle, !s.space.matters(c, i))
	}
	for _, t := range s.space.changed(c) {
		r.Edits = append(r.Edits, s.space.knobs[t.knob].edits(t.rung)...)
	}
	if s.config != nil && s.config.Gateway != "" {
		r.Values = s.space.settings(s.config, c)
	}
	r.From = s.space.policy
	r.To, err = s.space.build(c)
	return r, err
}

// Recommended returns, for each setting, the index of its value in a result's policy.
func (s *Settings) Recommended(r *Result) (at []int, err error) {
	var made []Edit
	for i, k := range s.space.knobs {
		at = append(at, k.current)
		for _, c := range r.Changes {
			if rung := slices.Index(s.List[i].Values, c.To); c.Setting == k.name && rung >= 0 {
				at[i], made = rung, append(made, k.edits(rung)...)
			}
		}
	}
	// Another goal tunes other workloads, and so can have values that these settings lack.
	for _, c := range r.Changes {
		if !slices.Contains(made, c.Edit) {
			return nil, fmt.Errorf("the search set %s to %s, which this page has no control for; run hindcast recommend", c.Setting, c.To)
		}
	}
	return at, nil
}
