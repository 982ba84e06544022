package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/explain"
)

// How many findings of one kind and severity are listed, and how many items of another list. JSON has them all.
const (
	findingsOfAKind = 4
	listedItems     = 6
)

// Explain lists a policy's faults, then what it does with each workload, then the values in force.
func Explain(r *explain.Result) *Document {
	d := &Document{Command: "explain", Result: r, PolicyHash: r.PolicyHash}
	d.Headline, d.Verdict = explainHeadline(r)
	if d.Scope = Plural(len(r.Workloads), "workload") + ", " + Plural(len(r.Routes), "route"); r.Assumes != "" {
		d.Scope += "; read as " + r.Assumes
	}
	d.Sheet = &Table{Columns: []string{"file", "line", "kind", "workloads", "text", "severity"}}
	for _, f := range slices.Concat(r.Findings, r.NotModelled) {
		for _, f := range append([]explain.Finding{f}, f.Others...) {
			d.Sheet.Row(Text(f.File), Count(f.Line), Text(string(f.Kind)), Text(strings.Join(f.Workloads, "; ")), Text(f.Text), Text(f.Severity.String()))
		}
	}

	for _, severity := range []explain.Severity{explain.Error, explain.Warning, explain.Note} {
		others := func(f explain.Finding) bool { return f.Severity != severity }
		d.gauge("findings", Count(len(slices.DeleteFunc(slices.Clone(r.Findings), others))), labels{"severity", severity.String()})
	}

	var faults, versions []explain.Finding
	for _, f := range r.Findings {
		if f.Kind == explain.VersionsDiffer {
			f.Text, _, _ = strings.Cut(f.Text, "; name yours") // the title says it once
			versions = append(versions, f)
		} else {
			faults = append(faults, f)
		}
	}
	d.Section("").Add(findingList(faults, len(r.Workloads)))
	addBehaviour(d, r)
	addSettings(d.Section("Settings"), r)
	d.Section("Barred by contracts").Add(barred(r.Workloads))
	d.Section("Not modelled").Add(remarks(r.NotModelled, r.File))
	d.Section("Versions differ: name yours with --gateway-version").Add(remarks(versions, r.File))
	return d
}

func explainHeadline(r *explain.Result) (string, figure.Verdict) {
	errors, warnings := r.Count(explain.Error), r.Count(explain.Warning)
	files := r.File
	if len(r.Files) > 1 {
		files = fewOf(r.Files)
	}
	switch {
	case errors > 0 && warnings > 0:
		return fmt.Sprintf("%s and %s in %s.", Plural(errors, "error"), Plural(warnings, "warning"), files), figure.Fail
	case errors > 0:
		return fmt.Sprintf("%s in %s.", Plural(errors, "error"), files), figure.Fail
	case warnings > 0:
		return fmt.Sprintf("No error, and %s, in %s.", Plural(warnings, "warning"), files), figure.Pass
	}
	return "No fault found in " + files + ".", figure.Pass
}

func findingList(findings []explain.Finding, workloads int) (list List) {
	type sort struct {
		explain.Kind
		explain.Severity
	}
	all, listed := map[sort]int{}, map[sort]int{}
	for _, f := range findings {
		all[sort{f.Kind, f.Severity}]++
	}
	for _, f := range findings {
		own := sort{f.Kind, f.Severity}
		switch listed[own]++; {
		case listed[own] < findingsOfAKind || all[own] == findingsOfAKind:
			list = append(list, findingWords(f, workloads))
		case listed[own] == findingsOfAKind:
			list = append(list, fmt.Sprintf("%s of the kind %s; --format csv lists them", Plural(all[own]-findingsOfAKind+1, "more "+f.Severity.String()), f.Kind))
		}
	}
	return list
}

func findingWords(f explain.Finding, workloads int) string {
	where := string(f.Kind)
	switch {
	case workloads > 1 && len(f.Workloads) == workloads:
		where += " in every workload"
	case workloads > 1 && f.Workloads != nil:
		where += " in " + fewOf(f.Workloads)
	}
	// Edits name their own lines.
	if len(f.Others) > 0 && f.Edits == nil {
		where += "; also " + explain.Lines(f.Places()[1:], f.File)
	}
	return fmt.Sprintf("%s:%d: %s: %s [%s]", f.File, f.Line, f.Severity, f.Text, where)
}

// remarks lists what is said of settings that are no faults.
func remarks(findings []explain.Finding, file string) (list List) {
	for _, f := range findings {
		list = append(list, fmt.Sprintf("%s (%s)", f.Text, explain.Lines(f.Places(), file)))
	}
	return fewItems(list, listedItems)
}

// barred lists the routes that a contract rules out. That a route fits is no news.
func barred(workloads []explain.Workload) (list List) {
	for _, w := range workloads {
		for _, fit := range w.Compatibility {
			if fit.Breach != "" {
				list = append(list, fmt.Sprintf("%s for %s: %s", fit.Route, w.Name, fit.Breach))
			}
		}
	}
	return fewItems(list, listedItems)
}

func fewItems(list List, most int) List {
	if len(list) > most {
		return append(list[:most-1], fmt.Sprintf("%d more are in --format json.", len(list)-most+1))
	}
	return list
}

// groupBy returns the items that have one key together, in the order of their first.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, known := index[k]; !known {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], item)
	}
	return groups
}
