package portkey

import (
	"slices"
	"strings"

	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/routing"
)

// The parts of a Portkey config that are written. Times are in milliseconds.
type (
	writtenTarget struct {
		Name     string            `json:"name,omitzero"`
		Weight   float64           `json:"weight,omitzero"`
		Strategy writtenStrategy   `json:"strategy,omitzero"`
		Provider string            `json:"provider,omitzero"`
		APIKey   string            `json:"api_key,omitzero"`
		Host     string            `json:"custom_host,omitzero"`
		Params   map[string]string `json:"override_params,omitzero"`
		Timeout  int64             `json:"request_timeout,omitzero"`
		Retry    writtenRetry      `json:"retry,omitzero"`
		Targets  []writtenTarget   `json:"targets,omitzero"`
	}
	writtenStrategy struct {
		Mode       string             `json:"mode"`
		Statuses   []int              `json:"on_status_codes,omitzero"`
		Conditions []writtenCondition `json:"conditions,omitzero"`
		Default    string             `json:"default,omitzero"`
	}
	writtenCondition struct {
		Query map[string]map[string]string `json:"query"`
		Then  string                       `json:"then"`
	}
	writtenRetry struct {
		Attempts   int   `json:"attempts"`
		Statuses   []int `json:"on_status_codes"`
		RetryAfter bool  `json:"use_retry_after_header,omitzero"`
	}
)

// write writes one workload as it is, and several under a condition on the request's metadata.
func write(w *gateway.Writer) ([]byte, error) {
	w.Remind("Portkey does not read the environment, so put each key in place of its $NAME, with envsubst for one")
	if first := &w.Workloads[0]; len(w.Workloads) == 1 || gateway.CatchesAll(first) {
		w.Names[first.Name] = "default"
		return gateway.IndentedJSON(chainOf(w, first))
	}
	w.Remind("send each request's workload, and any field that a match names, in the header x-portkey-metadata")
	root := writtenTarget{Strategy: writtenStrategy{Mode: "conditional", Default: w.Workloads[0].Name}}
	for i := range w.Workloads {
		workload := &w.Workloads[i]
		target := chainOf(w, workload)
		target.Name = workload.Name
		if root.Targets = append(root.Targets, target); gateway.CatchesAll(workload) {
			root.Strategy.Default, w.Names[workload.Name] = workload.Name, "default"
			break
		}
		condition := writtenCondition{Then: workload.Name}
		for field, value := range workload.Selector() {
			condition.Query = gateway.Put(condition.Query, "metadata."+field, map[string]string{"$eq": value})
		}
		root.Strategy.Conditions = append(root.Strategy.Conditions, condition)
	}
	return gateway.IndentedJSON(root)
}

func chainOf(w *gateway.Writer, workload *routing.Workload) writtenTarget {
	chain := writtenTarget{Strategy: writtenStrategy{Mode: "fallback"}}
	if classes := workload.Fallback.On(); classes&gateway.AnyError != gateway.AnyError {
		chain.Strategy.Statuses = statusList(w, classes)
	}
	for i, s := range workload.Chain {
		target := writtenTarget{Strategy: writtenStrategy{Mode: "loadbalance"}}
		for _, m := range s.Routes {
			leaf := leafOf(w, w.Route(m.Route))
			leaf.Weight = m.Weight
			target.Targets = append(target.Targets, leaf)
		}
		if s.Routes == nil {
			target = leafOf(w, w.Route(s.Route))
		}
		target.Timeout = gateway.CutOf(workload, i).Milliseconds()
		if rule, retries := workload.RetryFor(i), gateway.MostRetries(workload, i); retries > 0 {
			target.Retry = writtenRetry{retries, statusList(w, rule.On()), routing.Or(rule.MaxRetryAfter, 1) > 0}
		}
		chain.Targets = append(chain.Targets, target)
	}
	if len(chain.Targets) == 1 {
		return chain.Targets[0]
	}
	return chain
}

func statusList(w *gateway.Writer, classes routing.ClassSet) []int {
	statuses := gateway.StatusesFor(classes)
	if classes.Has(routing.Timeout) {
		statuses = append(statuses, timeoutStatus)
	}
	if w.RoundTrip && !classes.Has(routing.Ambiguous) { // so the list that it was read from had no 500
		statuses = slices.DeleteFunc(statuses, func(status int) bool { return status == 500 })
	}
	slices.Sort(statuses)
	return statuses
}

func leafOf(w *gateway.Writer, r *routing.Route) writtenTarget {
	if strings.HasPrefix(r.Name, "@") && w.RoundTrip {
		return writtenTarget{Params: map[string]string{"model": r.Name}}
	}
	leaf := writtenTarget{Name: r.Name, APIKey: "$" + gateway.KeyVariable(r)}
	if leaf.Provider, leaf.Host = w.Provider(r); r.Model != "" {
		leaf.Params = map[string]string{"model": r.Model}
	}
	return leaf
}
