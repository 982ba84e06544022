package gateway

import (
	"slices"
	"strings"

	"github.com/hindcast/hindcast/routing"
)

// The parts of a Portkey config that are written. Times are in milliseconds.
type (
	portkeyTarget struct {
		Name     string            `json:"name,omitzero"`
		Weight   float64           `json:"weight,omitzero"`
		Strategy portkeyStrategy   `json:"strategy,omitzero"`
		Provider string            `json:"provider,omitzero"`
		APIKey   string            `json:"api_key,omitzero"`
		Host     string            `json:"custom_host,omitzero"`
		Params   map[string]string `json:"override_params,omitzero"`
		Timeout  int64             `json:"request_timeout,omitzero"`
		Retry    portkeyRetry      `json:"retry,omitzero"`
		Targets  []portkeyTarget   `json:"targets,omitzero"`
	}
	portkeyStrategy struct {
		Mode       string             `json:"mode"`
		Statuses   []int              `json:"on_status_codes,omitzero"`
		Conditions []portkeyCondition `json:"conditions,omitzero"`
		Default    string             `json:"default,omitzero"`
	}
	portkeyCondition struct {
		Query map[string]map[string]string `json:"query"`
		Then  string                       `json:"then"`
	}
	portkeyRetry struct {
		Attempts   int   `json:"attempts"`
		Statuses   []int `json:"on_status_codes"`
		RetryAfter bool  `json:"use_retry_after_header,omitzero"`
	}
)

// writePortkey writes one workload as it is, and several under a condition on the request's metadata.
func writePortkey(w *writer) ([]byte, error) {
	w.remind("Portkey does not read the environment, so put each key in place of its $NAME, with envsubst for one")
	if first := &w.Workloads[0]; len(w.Workloads) == 1 || catchesAll(first) {
		w.names[first.Name] = "default"
		return indentedJSON(w.portkeyChain(first))
	}
	w.remind("send each request's workload, and any field that a match names, in the header x-portkey-metadata")
	root := portkeyTarget{Strategy: portkeyStrategy{Mode: "conditional", Default: w.Workloads[0].Name}}
	for i := range w.Workloads {
		workload := &w.Workloads[i]
		target := w.portkeyChain(workload)
		target.Name = workload.Name
		if root.Targets = append(root.Targets, target); catchesAll(workload) {
			root.Strategy.Default, w.names[workload.Name] = workload.Name, "default"
			break
		}
		condition := portkeyCondition{Then: workload.Name}
		for field, value := range workload.Selector() {
			condition.Query = with(condition.Query, "metadata."+field, map[string]string{"$eq": value})
		}
		root.Strategy.Conditions = append(root.Strategy.Conditions, condition)
	}
	return indentedJSON(root)
}

func (w *writer) portkeyChain(workload *routing.Workload) portkeyTarget {
	chain := portkeyTarget{Strategy: portkeyStrategy{Mode: "fallback"}}
	if classes := workload.Fallback.On(); classes&anyError != anyError {
		chain.Strategy.Statuses = w.portkeyStatuses(classes)
	}
	for i, s := range workload.Chain {
		target := portkeyTarget{Strategy: portkeyStrategy{Mode: "loadbalance"}}
		for _, m := range s.Routes {
			leaf := w.portkeyLeaf(w.route(m.Route))
			leaf.Weight = m.Weight
			target.Targets = append(target.Targets, leaf)
		}
		if s.Routes == nil {
			target = w.portkeyLeaf(w.route(s.Route))
		}
		target.Timeout = cutOf(workload, i).Milliseconds()
		if rule, retries := workload.RetryFor(i), mostRetries(workload, i); retries > 0 {
			target.Retry = portkeyRetry{retries, w.portkeyStatuses(rule.On()), routing.Or(rule.MaxRetryAfter, 1) > 0}
		}
		chain.Targets = append(chain.Targets, target)
	}
	if len(chain.Targets) == 1 {
		return chain.Targets[0]
	}
	return chain
}

func (w *writer) portkeyStatuses(classes routing.ClassSet) []int {
	statuses := statusesFor(classes)
	if classes.Has(routing.Timeout) {
		statuses = append(statuses, portkeyTimeout)
	}
	if w.roundTrip && !classes.Has(routing.Ambiguous) { // so the list that it was read from had no 500
		statuses = slices.DeleteFunc(statuses, func(status int) bool { return status == 500 })
	}
	slices.Sort(statuses)
	return statuses
}

func (w *writer) portkeyLeaf(r *routing.Route) portkeyTarget {
	if strings.HasPrefix(r.Name, "@") && w.roundTrip {
		return portkeyTarget{Params: map[string]string{"model": r.Name}}
	}
	leaf := portkeyTarget{Name: r.Name, APIKey: "$" + keyVariable(r)}
	if leaf.Provider, leaf.Host = w.provider(r); r.Model != "" {
		leaf.Params = map[string]string{"model": r.Model}
	}
	return leaf
}
