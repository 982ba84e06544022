package spend

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hindcast/hindcast/analysis/figure"
)

// MonthDays is the length of the month that is forecast.
const MonthDays = 30

// Forecast is what a month like the log will cost.
type Forecast struct {
	Quantiles
	// IncidentsUSD is the mean of what incidents add to a month.
	IncidentsUSD figure.Number `json:"incidents_usd"`
	WholeDays    int           `json:"whole_days"`
	Incidents    int           `json:"incidents"`
	// TooShort and TooCalm say that the log lacks the days or the incidents to show how a month varies.
	TooShort bool     `json:"too_short"`
	TooCalm  bool     `json:"too_calm"`
	Caveats  []string `json:"caveats"`
	// Assumed adds outages at published rates. It is given when the log is too short or too calm.
	Assumed *Quantiles `json:"assuming_published_outage_rates,omitempty"`
	// Otherwise gives the month under other readings of the log, where it allows some that are far apart.
	Otherwise []Reading `json:"otherwise,omitempty"`
	// Withheld is set when there is no forecast for another reason than the log's length. The one caveat gives it.
	Withheld bool `json:"-"`
}

// Quantiles describe a month's spend. P90 is exceeded in one month of ten.
type Quantiles struct {
	P50 figure.Number `json:"p50_usd"`
	P90 figure.Number `json:"p90_usd"`
	P99 figure.Number `json:"p99_usd"`
	// Months holds the simulated months, cheapest first.
	Months []float64 `json:"-"`
}

var noQuantiles = Quantiles{P50: unknown, P90: unknown, P99: unknown}

const (
	months = 10_000
	// A week shows every weekday, and three incidents give a rate within a factor of two or three.
	enoughDays, enoughIncidents = 7, 3
	// Under three days show nothing of how days differ, so these shares are assumed: for whole days, and for part of one.
	fewestDays, assumedDaySpread, assumedHourSpread = 3, 0.25, 0.5
	// shortestLog is the least from which a month is extrapolated.
	shortestLog = 10 * time.Minute
)

func (h *history) forecast(seed uint64, outages []Outage) Forecast {
	return h.evidence().forecast(seed, outages)
}

func (e evidence) forecast(seed uint64, outages []Outage) Forecast {
	f := Forecast{
		Quantiles: noQuantiles, IncidentsUSD: unknown,
		WholeDays: len(e.days), Incidents: len(e.extras), TooShort: len(e.days) < enoughDays, TooCalm: len(e.extras) < enoughIncidents,
	}
	days := newDayModel(e)
	f.Caveats = e.caveats(&f, days)
	extra := 0.0
	for _, usd := range e.extras {
		extra += usd
	}
	if e.observed*float64(day) < float64(shortestLog) || math.IsNaN(e.ordinaryUSD+extra) {
		return f
	}
	random := rand.New(rand.NewPCG(seed, 0))
	logged, assumed := make([]float64, months), make([]float64, months)
	for i := range logged {
		ordinary, level := days.month(random)
		logged[i] = max(ordinary+level*e.incidents(random), 0)
		assumed[i] = max(logged[i]+level*publishedOutages(random, outages), 0)
	}
	f.Quantiles, f.IncidentsUSD, f.Otherwise = quantilesOf(logged), figure.Number(extra*MonthDays/e.observed), e.otherReadings(days)
	if (f.TooShort || f.TooCalm) && len(outages) > 0 && !slices.ContainsFunc(assumed, math.IsNaN) {
		f.Assumed = new(quantilesOf(assumed))
	}
	return f
}

// withhold takes back a forecast that would mislead.
func (f *Forecast) withhold(why string) {
	f.Quantiles, f.IncidentsUSD, f.Assumed, f.Otherwise, f.Caveats, f.Withheld = noQuantiles, unknown, nil, nil, []string{why}, true
}

func quantilesOf(months []float64) Quantiles {
	at := func(level float64) figure.Number { return figure.Number(figure.QuantileOf(months, level)) }
	return Quantiles{at(0.5), at(0.9), at(0.99), months}
}

// dayModel draws months of ordinary days.
type dayModel struct {
	// usd is the mean month.
	usd float64
	// offsets holds each whole day's departure from the mean of its kind, as a share. It is nil when there are too few.
	offsets []float64
	// freedom is how many of the offsets are independent, and seen how many days the mean rests on.
	freedom, seen float64
	// likeness is the correlation of one day's offset with the next.
	likeness float64
	// spread is the offsets' standard deviation.
	spread float64
}

func newDayModel(e evidence) *dayModel {
	m := &dayModel{seen: max(float64(len(e.days)), 1), spread: assumedDaySpread}
	var sums, counts [2]float64 // of weekdays and weekends
	kind := func(d ordinaryDay) int {
		if d.weekend && len(e.days) >= enoughDays {
			return 1
		}
		return 0
	}
	for _, d := range e.days {
		sums[kind(d)] += d.usd
		counts[kind(d)]++
	}
	switch {
	case len(e.days) == 0:
		m.usd, m.spread = MonthDays*e.ordinaryUSD/e.observed, assumedHourSpread
	case counts[0] == 0 || counts[1] == 0:
		m.usd, m.freedom = MonthDays*(sums[0]+sums[1])/m.seen, m.seen-1
	default:
		m.usd, m.freedom = MonthDays*(5*sums[0]/counts[0]+2*sums[1]/counts[1])/7, m.seen-2
	}
	if len(e.days) < fewestDays {
		return m
	}
	for _, d := range e.days {
		// A mean is nearer to its own days than to new ones; the square root makes up for that.
		offset := (d.usd - sums[kind(d)]/counts[kind(d)]) / (m.usd / MonthDays) * math.Sqrt(m.seen/m.freedom)
		if m.usd == 0 {
			offset = 0
		}
		m.offsets = append(m.offsets, offset)
	}
	m.spread = stat.PopStdDev(m.offsets, nil)
	if r := stat.Correlation(m.offsets[1:], m.offsets[:len(m.offsets)-1], nil); !math.IsNaN(r) {
		m.likeness = r + (1+3*r)/m.freedom // a short series understates it by about this much
	}
	return m
}

// month draws a month's ordinary spend, and how far that is from the mean as a factor.
// It resamples days twice: for the month, and for the log, whose own days were as much a matter of luck.
func (m *dayModel) month(random *rand.Rand) (usd, level float64) {
	if m.offsets == nil {
		level = math.Exp(random.NormFloat64() * m.spread * math.Sqrt(1/m.seen+1.0/MonthDays))
		return m.usd * level, level
	}
	mean := func(n int) (offset float64) {
		for range n {
			offset += m.offsets[random.IntN(len(m.offsets))] / float64(n)
		}
		return offset
	}
	// Few days may happen to be alike, so the spread is uncertain, and so is the likeness.
	// Days with a likeness of 0.5 add up as if a third as many were independent.
	const mostLikeness = 0.8
	likeness := min(max(m.likeness+random.NormFloat64()/math.Sqrt(m.freedom), 0), mostLikeness)
	doubt := math.Sqrt((1 + likeness) / (1 - likeness) * m.freedom / distuv.ChiSquared{K: m.freedom, Src: random}.Rand())
	level = math.Exp(min(max((mean(MonthDays)-mean(len(m.offsets)))*doubt, -2), 2))
	return m.usd * level, level
}

// incidents draws what a month's incidents add. Each logged one stands for a kind that recurs at an uncertain
// rate, about once in the log's length. One more kind stands for the worse incident that the log has not yet seen.
func (e evidence) incidents(random *rand.Rand) (usd float64) {
	count := func(seen float64) float64 {
		rate := distuv.Gamma{Alpha: seen, Beta: e.observed, Src: random}.Rand()
		return distuv.Poisson{Lambda: max(rate*MonthDays, 1e-12), Src: random}.Rand()
	}
	// With many incidents, neighbours in a list are drawn together, which changes little and bounds the work.
	const mostKinds = 100
	for kind := range slices.Chunk(e.extras, len(e.extras)/mostKinds+1) {
		usd += count(float64(len(kind))) * stat.Mean(kind, nil)
	}
	if len(e.extras) > 0 {
		const unseen = 0.25
		usd += count(unseen) * max(slices.Max(e.extras), 0) * (1 + random.ExpFloat64())
	}
	return usd
}

// published returns the mean days between incidents of a provider's API and their mean length in hours, from status pages to
// August 2024 (Chu, Talluri, Lu and Iosup, ICPE 2025). The study covers OpenAI and Anthropic; any other is taken to be like OpenAI.
func published(provider string) (everyDays, hours float64) {
	if strings.EqualFold(provider, "anthropic") {
		return 5.22, 2.81
	}
	return 5.64, 2.56
}

// publishedOutages draws what a month's outages add if each published incident takes a route down wholly.
func publishedOutages(random *rand.Rand, outages []Outage) (usd float64) {
	for _, o := range outages {
		everyDays, hours := published(o.provider)
		for at := random.ExpFloat64() * everyDays; at < MonthDays; at += random.ExpFloat64() * everyDays {
			// Requests that fail cost nothing, but that is no saving to plan on.
			usd += random.ExpFloat64() * hours * max(float64(o.MeanHourUSD), 0)
		}
	}
	return usd
}
