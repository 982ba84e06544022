package report

import (
	"fmt"
	"math"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/sim/experiment"
)

// diffBlocks shows a change to the user's file, and how to make it. saved is the file that has the diff, if one does.
func diffBlocks(diff gateway.Diff, saved string) []Block {
	command := "patch -p0"
	if diff.Folder != "." {
		command += " -d " + shellWord(diff.Folder)
	}
	switch {
	case diff.Text == "":
		return nil
	case diff.Folder == "":
		return []Block{Diff(diff.Text), Caveat("This changes the policy that was inferred from the log. Give your own with --policy to get a diff of that file.")}
	case !diff.Applies:
		return []Block{Diff(diff.Text), Caveat("A changed line also holds what may be a key, which is hidden here. So patch will not take this diff: make the changes by hand.")}
	case saved != "":
		return []Block{Diff(diff.Text), Paragraph("To apply it:"), Code(command + " < " + shellWord(saved))}
	case strings.Contains(diff.Text, "\r"):
		return []Block{Diff(diff.Text), Note("The file has Windows line ends, which a copy of this diff loses. For " + command + ", take diff.text from --format json.")}
	}
	return []Block{Diff(diff.Text), Note("To apply it, paste it into " + command + ".")}
}

// monthlyWords follows "costs": "$120 more a month ($95 to $145)". The cost must be known.
func monthlyWords(cost experiment.MonthlyCost) string {
	d := cost.Difference
	size := max(math.Abs(d.Value), figure.Or(d.High-d.Low, 0)/2)
	n := figure.Notation{Prefix: "$", Per: 1}
	if size < 10 {
		n.Decimals = 2
	}
	usd := func(x float64) string { return n.Format(math.Abs(x)) }
	way := func(x float64) string {
		if x < 0 {
			return usd(x) + " less"
		}
		return usd(x) + " more"
	}
	switch {
	case !figure.Number(d.High - d.Low).Known():
		return "about " + way(d.Value) + " a month"
	case usd(d.Low) == usd(0) && usd(d.High) == usd(0):
		return "nothing more"
	case d.Low < 0 && d.High > 0:
		return fmt.Sprintf("about %s a month (%s to %s)", way(d.Value), way(d.Low), way(d.High))
	case usd(d.Low) == usd(d.High):
		return way(d.Value) + " a month"
	}
	return fmt.Sprintf("%s a month (%s to %s)", way(d.Value), usd(min(math.Abs(d.Low), math.Abs(d.High))), usd(max(math.Abs(d.Low), math.Abs(d.High))))
}

// monthlySentence gives the price of something, or why there is none.
func monthlySentence(subject string, cost experiment.MonthlyCost) string {
	if !cost.Difference.Known() {
		return fmt.Sprintf("%s has an unknown price a month: %s.", subject, cost.Unknown)
	}
	text := subject + " costs " + monthlyWords(cost)
	if bill := USD(cost.Baseline); cost.Baseline.Known() {
		bill.rough = true
		text += fmt.Sprintf(", on a bill of %s", bill)
	}
	return text + "."
}

// monthlyNote says what a known price a month assumes.
func monthlyNote(cost experiment.MonthlyCost) Note {
	if !cost.Difference.Known() {
		return ""
	}
	return "The price assumes 30 days with the log's rate of traffic, incidents and prices, and counts the calls that are cut but still billed. " +
		"Its range adds up the workloads' 90% intervals; a busier or worse month can lie outside it."
}
