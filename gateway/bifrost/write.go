package bifrost

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/routing"
)

// The parts of a Bifrost config.json that are written.
type (
	configFile struct {
		Providers  map[string]writtenProvider `json:"providers"`
		Governance struct {
			Rules []writtenRule `json:"routing_rules"`
		} `json:"governance,omitzero"`
	}
	writtenProvider struct {
		Keys    []writtenKey      `json:"keys"`
		Network writtenNetwork    `json:"network_config"`
		Custom  map[string]string `json:"custom_provider_config,omitzero"`
	}
	writtenKey struct {
		Name   string   `json:"name"`
		Value  string   `json:"value"`
		Models []string `json:"models"`
		Weight int      `json:"weight"`
	}
	writtenNetwork struct {
		URL      string `json:"base_url,omitzero"`
		TimeoutS int    `json:"default_request_timeout_in_seconds"`
		Retries  int    `json:"max_retries"`
		BaseMS   int64  `json:"retry_backoff_initial"`
		CapMS    int64  `json:"retry_backoff_max"`
	}
	writtenRule struct {
		ID        string          `json:"id"`
		Name      string          `json:"name"`
		Enabled   bool            `json:"enabled"`
		Scope     string          `json:"scope"`
		Priority  int             `json:"priority"`
		Condition string          `json:"cel_expression"`
		Targets   []writtenTarget `json:"targets"`
		Fallbacks []string        `json:"fallbacks,omitzero"`
	}
	writtenTarget struct {
		Provider string  `json:"provider"`
		Model    string  `json:"model,omitzero"`
		Weight   float64 `json:"weight"`
	}
)

// write writes a routing rule for each workload. A provider has the settings of the first step that uses it.
func write(w *gateway.Writer) ([]byte, error) {
	file := &configFile{Providers: map[string]writtenProvider{}}
	for i := range w.Workloads {
		workload := &w.Workloads[i]
		rule := writtenRule{ID: workload.Name, Name: workload.Name, Enabled: true, Scope: "global", Priority: i, Condition: "model == " + strconv.Quote(workload.Name)}
		total := 0.0
		for _, m := range workload.Chain[0].Members() {
			total += m.Weight
		}
		for step, s := range workload.Chain {
			for k, m := range s.Members() {
				r := w.Route(m.Route)
				if provider := addProvider(w, file, r, workload, step); step == 0 {
					rule.Targets = append(rule.Targets, writtenTarget{provider, r.Model, m.Weight / total})
				} else if k == 0 { // a fallback cannot be a group
					rule.Fallbacks = append(rule.Fallbacks, provider+"/"+w.Model(r))
				}
			}
		}
		switch {
		case gateway.CatchesAll(workload):
			rule.Condition, w.Names[workload.Name] = "true", "default"
		case w.RoundTrip && workload.Match != nil:
			continue // it stands for a provider in a file without rules
		case workload.Match != nil:
			w.Remind("the rule of workload %s tests the model's name only; put its match in the cel_expression", workload.Name)
		}
		file.Governance.Rules = append(file.Governance.Rules, rule)
	}
	return gateway.IndentedJSON(file)
}

// addProvider returns the name of a route's provider, which it adds unless it is there.
func addProvider(w *gateway.Writer, file *configFile, r *routing.Route, workload *routing.Workload, step int) string {
	name, url := w.Provider(r)
	rule := workload.RetryFor(step)
	p := writtenProvider{Network: writtenNetwork{
		URL:      strings.TrimSuffix(strings.TrimSuffix(url, "/"), "/v1"), // which Bifrost adds
		TimeoutS: int(math.Ceil(cmp.Or(gateway.CutOf(workload, step), routing.LongestCall).Seconds())),
		Retries:  gateway.MostRetries(workload, step),
		// Zero would mean the default.
		BaseMS: max(1, routing.Or(rule.Base, routing.DefaultBase).Milliseconds()),
		CapMS:  gateway.CapOf(rule).Milliseconds(),
	}}
	// A provider has one address, so a route with its own is a provider of its own.
	if url != "" {
		p.Custom, name = map[string]string{"base_provider_type": name}, gateway.ResourceName(r.Name)
	}
	if _, there := file.Providers[name]; !there {
		p.Keys = []writtenKey{{Name: name, Value: "env." + gateway.KeyVariable(r), Models: []string{"*"}, Weight: 1}}
		file.Providers[name] = p
	}
	return name
}
