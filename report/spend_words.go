package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/spend"
)

// spendHeadline gives the bill and the forecast, with the one that was asked for first. The details are all that they leave out or change.
func spendHeadline(r *spend.Result, forecastAsked bool) (headline string, details []string) {
	const remedy = "Log their cost, or log their tokens and give their price with --prices."
	switch {
	case r.Total.Total.Known():
	case len(r.UnpricedRoutes) == 0:
		return "Spend is unknown, because the log has no row for the calls that answered. Log one row for each attempt.", nil
	default:
		return fmt.Sprintf("Spend is unknown, because calls to %s have no known cost. %s", someNames(r.UnpricedRoutes), remedy), nil
	}
	say := func(format string, args ...any) { details = append(details, fmt.Sprintf(format, args...)) }
	if headline = totalSentence(r) + " " + forecastSentence(r, false); forecastAsked {
		headline, details = forecastSentence(r, true), []string{totalSentence(r)}
	}
	if r.Outlook != nil {
		details = append(details, r.Outlook.Limits...)
		if s := r.Outlook.Step; s != nil {
			say("Part of the spend jumped to a new level around %s, and is forecast at that level. Against the mean of the log's last days, that changes a month by %s.",
				s.Day.Format(time.DateOnly), signedUSD(float64(s.MonthlyUSD)))
		}
		if r.Month.Trend != 0 && r.Outlook.Growth == 0 {
			say("The forecast holds traffic level, but spend in the log changes by about %+.0f%% a month. Give --growth to carry that on.", 100*r.Month.Trend)
		}
	}
	for _, other := range r.Month.Otherwise {
		say("A month costs %s if %s.", roughUSD(other.USD), other.If)
	}
	if len(r.UnpricedRoutes) > 0 {
		say("This leaves out %s.", unpricedCalls(r.Total.Unpriced, r.UnpricedRoutes))
	}
	if len(r.FixedCosts) > 0 && !r.FixedCosts[0].USD.Known() {
		say("It leaves out the monthly prices, since the log covers no span of time.")
	}
	if r.UnloggedAnswers > 0 {
		say("It leaves out %s whose call has no row.", Plural(r.UnloggedAnswers, "answer"))
	}
	if pricesImagined(r) {
		say("This is a what-if at other prices for %s. Every figure but the real spend is at those prices.", someNames(r.Repriced.Routes))
	} else if r.Repriced != nil {
		say("The log gives calls to %s a cost of 0. They count here as %s, at their price.", someNames(r.Repriced.Routes), USD(r.Repriced.PricedUSD))
	}
	if len(r.HiddenFallbacks) > 0 {
		say("Fallback cost is unknown, because the log does not show which requests fell back.")
	}
	return headline, details
}

func pricesImagined(r *spend.Result) bool { return r.Repriced != nil && r.Repriced.WhatIf }

func totalSentence(r *spend.Result) string {
	subject := "Spend"
	if len(r.UnpricedRoutes) > 0 || r.UnloggedAnswers > 0 {
		subject = "Known spend"
	}
	if r.RealUSD != nil {
		where := "in this replay"
		if r.Conditions == "" {
			where = "at these prices"
		}
		return fmt.Sprintf("%s would have been %s %s, against the real %s.", subject, USD(r.Total.Total), where, USD(*r.RealUSD))
	}
	text := fmt.Sprintf("%s was %s", subject, USD(r.Total.Total))
	if r.FallbackShare.Known() {
		text += fmt.Sprintf(", %s of it on fallbacks", Share(r.FallbackShare))
	}
	if r.Total.Fixed > 0 {
		text += fmt.Sprintf(", and %s of it fixed", USD(r.Total.Fixed))
	}
	return text + "."
}

// headlinePeriod is the first period. If a forecast was asked for it is all of them, unless some are unknown and the first is not.
func headlinePeriod(o *spend.Outlook, forecastAsked bool) *spend.Coming {
	if forecastAsked && (o.Total.Expected.Known() || !o.Periods[0].Expected.Known()) {
		return &o.Total
	}
	return &o.Periods[0]
}

func forecastSentence(r *spend.Result, forecastAsked bool) string {
	switch {
	case r.Month.Withheld:
		return r.Month.Caveats[0]
	case r.Outlook == nil:
		return "The log is too short to forecast a month."
	}
	p, given := headlinePeriod(r.Outlook, forecastAsked), ""
	if r.Outlook.Growth != 0 {
		given = fmt.Sprintf(", with traffic changing %+.4g%% a month", 100*r.Outlook.Growth)
	}
	if r.RealUSD != nil {
		given += ", in this what-if"
	}
	if !p.Expected.Known() {
		return fmt.Sprintf("For %s%s, spend is unknown.", p.Name, given)
	}
	text := fmt.Sprintf("For %s%s, expect %s, or %s in a bad case", p.Name, given, roughUSD(p.Expected), roughUSD(p.Bad))
	if r.Month.TooShort {
		text += ", but the log is too short to rely on that"
	}
	if !r.Outlook.Total.Expected.Known() {
		text += ". Some later spend is unknown"
	}
	return text + "."
}

func someNames(names []string) string {
	text := strings.Join(firstOf(names, mostSpendLines), ", ")
	if more := len(names) - mostSpendLines; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

func unpricedCalls(calls figure.Number, routes []string) string {
	return fmt.Sprintf("%s to %s, whose cost is unknown", Plural(calls, "call"), someNames(routes))
}

// hiddenFallbacksCaveat says why some workloads have no figures on fallbacks. It is empty without any.
func hiddenFallbacksCaveat(workloads []string) Caveat {
	if len(workloads) == 0 {
		return ""
	}
	return Caveat(fmt.Sprintf("Fallback cost and rate are unknown for %s. As in LiteLLM's older SpendLogs, a row covers a whole request and names only its last route, "+
		"so a fallback looks like a first call. Name the policy with --policy if the log has each request's own workload; else log one row for each attempt.", someNames(workloads)))
}
