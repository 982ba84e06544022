package report

import (
	"fmt"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/budget"
)

// budgetHeadline gives the only workload's deadline, or the range of them all with each one's under it.
func budgetHeadline(d *Document, b *budget.Budget) {
	var answers, chosen []string
	var deadlines []figure.Number
	short := 0
	for _, name := range largestFirst(b.Workloads, func(p *budget.Plan) figure.Number { return figure.Number(p.Requests) }) {
		p := b.Workloads[name]
		if p.Status == budget.Missed || p.Status == budget.Unsure {
			short++
		}
		if len(p.Mismatches) > 0 {
			continue
		}
		answer := name + ": " + budgetAnswer(p) + missedLimits(p)
		if deadlines = append(deadlines, p.DeadlineMS); p.Status == budget.Missed || missedLimits(p) != "" {
			answers = slices.Insert(answers, 0, answer) // a long list is cut short
		} else {
			answers = append(answers, answer)
		}
		if p.TargetChosen {
			chosen = append(chosen, name)
		}
	}
	if answers == nil {
		return
	}
	deadline := "deadlines of " + Ms(slices.Min(deadlines)).String() + " to " + Ms(slices.Max(deadlines)).String()
	if slices.Min(deadlines) == slices.Max(deadlines) {
		deadline = "a deadline of " + Ms(deadlines[0]).String()
	}
	switch {
	case short > 0:
		d.lead(fmt.Sprintf("No deadline is shown to reach the target for %d of %d workloads.", short, len(b.Workloads)), answers)
	case d.Verdict == figure.Fail:
		d.lead(fmt.Sprintf("With %s, not all of the %d workloads keep their limits.", deadline, len(answers)), answers)
	default:
		d.lead(fmt.Sprintf("Give the %d workloads %s.", len(answers), deadline), answers)
	}
	d.markWholeLog()
	switch {
	case chosen == nil:
	case len(answers) == 1:
		d.Headline += fmt.Sprintf(" hindcast chose that target, a little under today's %s; set yours with --target.", Of(&b.Workloads[chosen[0]].Baseline, figure.AcceptedRate))
	case len(chosen) == len(answers):
		d.Headline += " hindcast chose the targets, a little under what each accepts today; set yours with --target or --slo."
	default:
		d.Headline += fmt.Sprintf(" hindcast chose the target for %s, a little under what is accepted today; set yours with --slo.", fewOf(chosen))
	}
}

// settingsAnswer gives the settings to copy, and their price.
func settingsAnswer(s *Section, b *budget.Budget, verdict figure.Verdict) {
	var newDeadline, sized bool
	for _, p := range b.Workloads {
		sized = sized || len(p.Mismatches) == 0
		newDeadline = newDeadline || p.DeadlineMS.Known() && p.DeadlineMS != p.CurrentDeadlineMS
	}
	if !sized {
		return
	}
	if verdict != figure.NoVerdict && b.Diff.Text != "" {
		s.Say("These are the nearest settings. They are not shown to do all that was asked.")
	}
	switch {
	case b.YAML != "":
		s.Add(Code(b.YAML), Caveat("This is the policy that was inferred from the log, with the new settings in it. Give your own with --policy to get a diff of that file."))
	case b.Diff.Text == "":
		s.Say("No setting in your file needs to change.")
	default:
		s.Add(diffBlocks(b.Diff, "")...)
	}
	if b.Gateway != "" && newDeadline {
		s.Say("The deadline is not among the settings. The figures hold if something ends a request then: the caller's own timeout, or the gateway's for a whole request if it has one.")
	}
	if b.Diff.Text != "" || newDeadline {
		s.Add(Paragraph(monthlySentence("The change", b.MonthlyCost)), monthlyNote(b.MonthlyCost))
	}
}

// serviceLevel shows a target as it was typed: 99.5%.
func serviceLevel(share figure.Number) string { return fmt.Sprintf("%.7g%%", 100*share) }

func budgetAnswer(p *budget.Plan) string {
	deadline, accepted := Ms(p.DeadlineMS), Of(&p.Set, figure.AcceptedRate)
	switch {
	case p.Status == budget.NoTarget:
		return fmt.Sprintf("a deadline of %s accepts %s of requests.", deadline, accepted)
	case p.Status == budget.Reached && p.CurrentDeadlineMS.Known() && p.CurrentDeadlineMS != p.DeadlineMS:
		return fmt.Sprintf("a deadline of %s reaches %s accepted (it is %s now).", deadline, serviceLevel(p.Target), Ms(p.CurrentDeadlineMS))
	case p.Status == budget.Reached:
		return fmt.Sprintf("a deadline of %s reaches %s accepted.", deadline, serviceLevel(p.Target))
	case p.RequestsNeeded > 0:
		return fmt.Sprintf("it takes about %s requests to show %s accepted; on these few, %s accepts %s.", Count(p.RequestsNeeded), serviceLevel(p.Target), deadline, accepted)
	case len(p.Inconclusive) > 0:
		return fmt.Sprintf("%s, which would accept %s, is only a guess.", deadline, accepted)
	case p.Status == budget.Unsure:
		return fmt.Sprintf("%s accepts %s, too close to %s to promise it.", deadline, accepted, serviceLevel(p.Target))
	case p.Searched && p.Dearer != nil:
		return fmt.Sprintf("no deadline reaches %s accepted within the limit on cost. It levels out at %s by %s.", serviceLevel(p.Target), accepted, deadline)
	case p.Searched:
		return fmt.Sprintf("no deadline reaches %s accepted. It levels out at %s by %s.", serviceLevel(p.Target), accepted, deadline)
	}
	return fmt.Sprintf("a deadline of %s accepts %s, short of %s.", deadline, accepted, serviceLevel(p.Target))
}

// missedLimits is a further sentence for each limit on p99 or first-token time that a plan does not keep.
func missedLimits(p *budget.Plan) (text string) {
	for _, l := range p.Limits {
		if n := figure.Kinds[l.Measure].Figure; !l.Kept && len(p.Inconclusive) == 0 {
			text += fmt.Sprintf(" It gets %s %s against a limit of %s.", n, Of(&p.Set, n).WithInterval(), amount(l.Bound, n))
		}
	}
	return text
}
