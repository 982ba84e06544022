package report

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/recommend"
)

// DemoFiles are the paths of what the demo leaves behind.
type DemoFiles struct{ Log, Policy, Recommended, Report string }

// Demo presents a recommendation for a synthetic day, beside what that policy would really have got.
// The brief form fits a screen or two. The full one is all that [Recommend] gives.
func Demo(r *recommend.Result, truth map[string]world.Figures, window Window, limits figure.Limits, files DemoFiles) (brief, full *Document) {
	full = Recommend(r, window, filepath.Dir(files.Report))
	full.Command, full.Verdict, full.Scope = "demo", figure.NoVerdict, "Synthetic data: "+full.Scope
	brief = &Document{
		Command: full.Command, Scope: full.Scope, Window: window,
		Headline: fmt.Sprintf("hindcast read a synthetic day of LLM traffic and looked for the policy with the least p99, within %s in cost and %s in the accepted rate. It recommends %s. %s",
			limits.Cost, Change(1, figure.Exact(limits.Accepted.Resolve(0)), figure.Share), Plural(len(r.Changes), "change"), monthlySentence("That", r.MonthlyCost)),
	}
	changes := brief.Section("").Table("", "setting", "current → recommended")
	for _, c := range r.Changes {
		changes.Row(Text(strings.TrimPrefix(strings.TrimPrefix(c.Setting, "workloads."), "routes.")), Text(c.From+" → "+c.To))
	}
	check := []Block{truthTable(r, truth), Note("The predictions rest on the log alone. Since the day is synthetic, what the new policy would really have got is known too.")}
	brief.Section("").Add(check...)
	full.Section("Prediction and truth").Add(check...)

	log, policy, tuned := shellWord(files.Log), shellWord(files.Policy), shellWord(files.Recommended)
	next := brief.Section("")
	next.Say("Open %s for the charts and the reason for each change. Then try:", files.Report)
	next.Add(Code(strings.Join([]string{
		"hindcast analyze " + log + " --policy " + policy,
		"hindcast simulate " + log + " --scenario main:outage:20m \\",
		"  --baseline " + policy + " --policy " + tuned,
		"hindcast spend " + log + " --policy " + policy,
	}, "\n")))
	return brief, full
}

func truthTable(r *recommend.Result, truth map[string]world.Figures) *Table {
	t := &Table{Columns: []string{"", "", "current", "predicted", "true"}}
	for _, name := range slices.Sorted(maps.Keys(r.Workloads)) {
		pair, label := recommendedPair(r, name), Text(name)
		for _, n := range decidingFigures(&pair.After) {
			t.Row(label, Label(n), exact(pair.Before.At(n).Value, n.Unit()), Of(&pair.After, n).Toned(pair.Change(n).tone), exact(truth[name][n], n.Unit()))
			label = Cell{}
		}
	}
	return t
}

var plainWord = regexp.MustCompile(`^[\w./+-]+$`)

// shellWord quotes a path for a command that the user may paste.
func shellWord(path string) string {
	if plainWord.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
