package compare

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// split runs two policies in one replay. Every group and route of the source gets a
// twin for the candidate, which has breakers of its own but the same provider and quota.
type split struct {
	source model.Source
	// policy holds both policies' routes and workloads.
	policy *routing.Policy
	// traffic has the twins, and no arrivals yet. It reports all groups as one workload.
	traffic model.Traffic
}

// The marks start with a byte that no name from a log or a policy has.
const (
	armField      = "\x00arm"
	baselineMark  = "\x00baseline"
	candidateMark = "\x00candidate"
)

func newSplit(source model.Source, baseline, candidate *routing.Policy) (*split, error) {
	original := source.Traffic()
	if len(original.Groups) > math.MaxUint16/2 || len(original.Routes) > math.MaxInt16/2 {
		return nil, errors.New("the log has too many groups of requests for --rollout; narrow it with --workload")
	}
	s := &split{source: source, traffic: *original, policy: &routing.Policy{Version: candidate.Version, Replicas: candidate.Replicas, File: candidate.File}}
	s.traffic.Groups, s.traffic.Routes = nil, nil
	s.traffic.OutputTokens = slices.Concat(original.OutputTokens, original.OutputTokens)
	s.add(baseline, baselineMark, candidate)
	s.add(candidate, candidateMark, baseline)
	return s, nil
}

func (s *split) add(p *routing.Policy, mark string, other *routing.Policy) {
	original := s.source.Traffic()
	for _, g := range original.Groups {
		s.traffic.Groups = append(s.traffic.Groups, model.Group{Fields: marked(g.Fields, mark)})
	}
	limits := map[string]routing.Limits{}
	for _, facts := range original.Routes {
		// A quota is the provider's, so it holds for both arms whichever policy states it.
		for _, stating := range []*routing.Policy{other, p} {
			if i := stating.RouteIndex(facts.Name); i >= 0 && stating.Quota(&stating.Routes[i]).Stated() {
				facts.Limits = stating.Quota(&stating.Routes[i])
			}
		}
		facts.Limits.Pool = cmp.Or(facts.Limits.Pool, armField+facts.Name)
		limits[facts.Name] = facts.Limits
		facts.Name += mark
		s.traffic.Routes = append(s.traffic.Routes, facts)
	}
	p = p.Clone()
	for _, r := range p.Routes {
		r.Limits = limits[r.Name]
		r.Name += mark
		s.policy.Routes = append(s.policy.Routes, r)
	}
	for _, w := range p.Workloads {
		w.Match = marked(w.Selector(), mark)
		for _, barred := range slices.Clone(w.Contract.Disallowed) {
			w.Contract.Disallowed = append(w.Contract.Disallowed, barred+mark)
		}
		for i := range w.Chain {
			step := &w.Chain[i]
			if step.Route != "" {
				step.Route += mark
			}
			for j := range step.Routes {
				step.Routes[j].Route += mark
			}
		}
		s.policy.Workloads = append(s.policy.Workloads, w)
	}
}

func marked(fields map[string]string, mark string) map[string]string {
	all := map[string]string{armField: mark}
	maps.Copy(all, fields)
	return all
}

// bounded reports whether any route has a quota, or the candidate a budget.
func (s *split) bounded() bool {
	return slices.ContainsFunc(s.traffic.Routes, func(r model.RouteFacts) bool { return r.Limits.Stated() }) ||
		slices.ContainsFunc(s.policy.Workloads, func(w routing.Workload) bool {
			return w.Match[armField] == candidateMark && w.Fallback.Budgeted()
		})
}

// at moves a share of the requests to the candidate. A request that moves at one share does at every greater one.
func (s *split) at(share float64) model.Source {
	original := s.source.Traffic()
	traffic, lots := s.traffic, rand.New(rand.NewPCG(0, 0))
	traffic.Arrivals = slices.Clone(original.Arrivals)
	for i := range traffic.Arrivals {
		if a := &traffic.Arrivals[i]; lots.Float64() < share {
			if a.Group += uint16(len(original.Groups)); a.Route >= 0 {
				a.Route += int16(len(original.Routes))
			}
		}
	}
	return splitSource{s.source, &traffic}
}

type splitSource struct {
	source  model.Source
	traffic *model.Traffic
}

func (s splitSource) Traffic() *model.Traffic { return s.traffic }

func (s splitSource) Providers(seed uint64, replication int) model.Providers {
	return &twinProviders{Providers: s.source.Providers(seed, replication), routes: len(s.traffic.Routes) / 2}
}

// twinProviders answers a call to a twin as one to its route.
type twinProviders struct {
	model.Providers
	routes int
	call   model.Call
}

func (p *twinProviders) original(call *model.Call) *model.Call {
	p.call = *call
	p.call.Route %= p.routes
	return &p.call
}

func (p *twinProviders) Answer(call *model.Call, reply *model.Reply) {
	p.Providers.Answer(p.original(call), reply)
}

func (p *twinProviders) Jitter(call *model.Call) float64 { return p.Providers.Jitter(p.original(call)) }
