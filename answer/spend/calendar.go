package spend

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Horizon is how far a forecast reaches: so many calendar months, or quarters. The zero value is [DefaultHorizon].
type Horizon struct {
	Periods  int
	Quarters bool
}

// DefaultHorizon is the forecast that nobody has to ask for.
var DefaultHorizon = Horizon{Periods: 3}

const mostMonths = 24

var horizonText = regexp.MustCompile(`^(\d{1,3}) ?(m|mo|months?|q|quarters?|y|years?)$`)

// ParseHorizon reads 6m, 4q or 1y, which is 12m.
func ParseHorizon(text string) (h Horizon, err error) {
	if m := horizonText.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text))); m != nil {
		h.Periods, _ = strconv.Atoi(m[1]) // it is all digits
		if h.Quarters = m[2][0] == 'q'; m[2][0] == 'y' {
			h.Periods *= 12
		}
	}
	if h.Periods < 1 || h.Periods*h.months() > mostMonths {
		return h, fmt.Errorf("give a number of months or quarters, such as 6m or 4q, up to %dm or %dq", mostMonths, mostMonths/3)
	}
	return h, nil
}

// ParseGrowth reads a change a month, such as 10% or -2.5%, as a share. A bare number could be either, so it is refused.
func ParseGrowth(text string) (float64, error) {
	digits, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%")
	percent, err := strconv.ParseFloat(strings.Replace(strings.TrimSpace(digits), ",", ".", 1), 64)
	if err != nil || !isPercent && percent != 0 || !(percent >= -50 && percent <= 100) {
		return 0, errors.New("give the change in traffic each month, from -50% to 100%, such as 10%")
	}
	return percent / 100, nil
}

func (h Horizon) months() int {
	if h.Quarters {
		return 3
	}
	return 1
}

// Period is a calendar month or quarter, or a run of them, in UTC. It ends just before To.
type Period struct {
	Name string    `json:"name"`
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

func (p Period) days() int { return int(p.To.Sub(p.From) / day) }

// after returns the whole periods that follow a log. One that it reaches into by under a day still counts as to come.
func (h Horizon) after(end time.Time) (periods []Period) {
	year, month, _ := end.UTC().Add(-day).Date()
	from := time.Date(year, month-(month-1)%time.Month(h.months()), 1, 0, 0, 0, 0, time.UTC)
	for range h.Periods {
		from = from.AddDate(0, h.months(), 0)
		name := from.Format("Jan 2006")
		if h.Quarters {
			name = fmt.Sprintf("Q%d %d", (from.Month()+2)/3, from.Year())
		}
		periods = append(periods, Period{name, from, from.AddDate(0, h.months(), 0)})
	}
	return periods
}

// across returns the period that some others make up.
func across(periods []Period) Period {
	first, last := periods[0], periods[len(periods)-1]
	if len(periods) == 1 {
		return first
	}
	return Period{first.Name + " to " + last.Name, first.From, last.To}
}

// meanMonthDays is the length of a mean calendar month.
const meanMonthDays = 365.25 / 12

// growth is traffic that changes smoothly by a share each month. It is 1 at since.
type growth struct {
	perMonth float64
	since    time.Time
}

func (g growth) at(t time.Time) float64 {
	return math.Pow(1+g.perMonth, t.Sub(g.since).Hours()/24/meanMonthDays)
}

// days yields the noon of each day of a period, with its traffic.
func (g growth) days(p Period) func(yield func(time.Time, float64) bool) {
	return func(yield func(time.Time, float64) bool) {
		for noon := p.From.Add(day / 2); noon.Before(p.To) && yield(noon, g.at(noon)); {
			noon = noon.Add(day)
		}
	}
}

// mean returns the traffic on a mean day of a period.
func (g growth) mean(p Period) (multiple float64) {
	for _, traffic := range g.days(p) {
		multiple += traffic
	}
	return multiple / float64(p.days())
}
