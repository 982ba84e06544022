package gateway

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/hindcast/hindcast/routing"
)

// The parts of a Bifrost config.json that are written.
type (
	bifrostFile struct {
		Providers  map[string]bifrostProvider `json:"providers"`
		Governance struct {
			Rules []bifrostRule `json:"routing_rules"`
		} `json:"governance,omitzero"`
	}
	bifrostProvider struct {
		Keys    []bifrostKey      `json:"keys"`
		Network bifrostNetwork    `json:"network_config"`
		Custom  map[string]string `json:"custom_provider_config,omitzero"`
	}
	bifrostKey struct {
		Name   string   `json:"name"`
		Value  string   `json:"value"`
		Models []string `json:"models"`
		Weight int      `json:"weight"`
	}
	bifrostNetwork struct {
		URL      string `json:"base_url,omitzero"`
		TimeoutS int    `json:"default_request_timeout_in_seconds"`
		Retries  int    `json:"max_retries"`
		BaseMS   int64  `json:"retry_backoff_initial"`
		CapMS    int64  `json:"retry_backoff_max"`
	}
	bifrostRule struct {
		ID        string          `json:"id"`
		Name      string          `json:"name"`
		Enabled   bool            `json:"enabled"`
		Scope     string          `json:"scope"`
		Priority  int             `json:"priority"`
		Condition string          `json:"cel_expression"`
		Targets   []bifrostTarget `json:"targets"`
		Fallbacks []string        `json:"fallbacks,omitzero"`
	}
	bifrostTarget struct {
		Provider string  `json:"provider"`
		Model    string  `json:"model,omitzero"`
		Weight   float64 `json:"weight"`
	}
)

// writeBifrost writes a routing rule for each workload. A provider has the settings of the first step that uses it.
func writeBifrost(w *writer) ([]byte, error) {
	file := &bifrostFile{Providers: map[string]bifrostProvider{}}
	for i := range w.Workloads {
		workload := &w.Workloads[i]
		rule := bifrostRule{ID: workload.Name, Name: workload.Name, Enabled: true, Scope: "global", Priority: i, Condition: "model == " + strconv.Quote(workload.Name)}
		total := 0.0
		for _, m := range workload.Chain[0].Members() {
			total += m.Weight
		}
		for step, s := range workload.Chain {
			for k, m := range s.Members() {
				r := w.route(m.Route)
				if provider := w.addProvider(file, r, workload, step); step == 0 {
					rule.Targets = append(rule.Targets, bifrostTarget{provider, r.Model, m.Weight / total})
				} else if k == 0 { // a fallback cannot be a group
					rule.Fallbacks = append(rule.Fallbacks, provider+"/"+w.model(r))
				}
			}
		}
		switch {
		case catchesAll(workload):
			rule.Condition, w.names[workload.Name] = "true", "default"
		case w.roundTrip && workload.Match != nil:
			continue // it stands for a provider in a file without rules
		case workload.Match != nil:
			w.remind("the rule of workload %s tests the model's name only; put its match in the cel_expression", workload.Name)
		}
		file.Governance.Rules = append(file.Governance.Rules, rule)
	}
	return indentedJSON(file)
}

// addProvider returns the name of a route's provider, which it adds unless it is there.
func (w *writer) addProvider(file *bifrostFile, r *routing.Route, workload *routing.Workload, step int) string {
	name, url := w.provider(r)
	rule := workload.RetryFor(step)
	p := bifrostProvider{Network: bifrostNetwork{
		URL:      strings.TrimSuffix(strings.TrimSuffix(url, "/"), "/v1"), // which Bifrost adds
		TimeoutS: int(math.Ceil(cmp.Or(cutOf(workload, step), routing.LongestCall).Seconds())),
		Retries:  mostRetries(workload, step),
		// Zero would mean the default.
		BaseMS: max(1, routing.Or(rule.Base, routing.DefaultBase).Milliseconds()),
		CapMS:  capOf(rule).Milliseconds(),
	}}
	// A provider has one address, so a route with its own is a provider of its own.
	if url != "" {
		p.Custom, name = map[string]string{"base_provider_type": name}, resourceName(r.Name)
	}
	if _, there := file.Providers[name]; !there {
		p.Keys = []bifrostKey{{Name: name, Value: "env." + keyVariable(r), Models: []string{"*"}, Weight: 1}}
		file.Providers[name] = p
	}
	return name
}
