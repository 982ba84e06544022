package spend

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/sim/experiment/resample"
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
	// Trend is the change in spend each month that the log shows, as a share. It is 0 unless that is both sure and large.
	Trend figure.Number `json:"trend_per_month,omitempty"`
	// Withheld is set when there is no forecast for another reason than the log's length. The one caveat gives it.
	Withheld bool `json:"-"`
}

// Quantiles describe a month's spend. P90 is exceeded in one month of ten.
type Quantiles struct {
	P50 figure.Number `json:"p50_usd"`
	P90 figure.Number `json:"p90_usd"`
	P99 figure.Number `json:"p99_usd"`
}

var noQuantiles = Quantiles{P50: unknown, P90: unknown, P99: unknown}

const (
	months = 10_000
	// A week shows every weekday, and three incidents give a rate within a factor of two or three.
	enoughDays, enoughIncidents = resample.Week, 3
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
	days := resample.NewDays(e.days)
	f.Caveats = e.caveats(&f, days)
	kinds, extra := e.kinds(), floats.Sum(e.extras)
	if e.observed*float64(day) < float64(shortestLog) || math.IsNaN(e.ordinaryUSD+extra) {
		return f
	}
	random := rand.New(rand.NewPCG(seed, 0))
	logged, assumed, times := make([]float64, months), make([]float64, months), make([]float64, len(kinds))
	for i := range logged {
		level := days.Level(random, MonthDays)
		resample.Incidents(random, e.observed, MonthDays/e.observed, times)
		logged[i] = max(level*(e.ordinaryMonth(days)+floats.Dot(kinds, times)), 0)
		assumed[i] = max(logged[i]+level*publishedOutages(random, outages), 0)
	}
	f.Quantiles, f.IncidentsUSD, f.Otherwise = quantilesOf(logged), figure.Number(extra*MonthDays/e.observed), e.otherReadings(days)
	if (f.TooShort || f.TooCalm) && len(outages) > 0 && !slices.ContainsFunc(assumed, math.IsNaN) {
		f.Assumed = new(quantilesOf(assumed))
	}
	return f
}

// AssumedMore returns what outages at published rates add to a bad month, or 0 where they are not assumed.
func (f *Forecast) AssumedMore() figure.Number {
	if f.Assumed == nil {
		return 0
	}
	return f.Assumed.P90 - f.P90
}

// withhold takes back a forecast that would mislead.
func (f *Forecast) withhold(why string) {
	f.Quantiles, f.IncidentsUSD, f.Assumed, f.Otherwise, f.Caveats, f.Withheld = noQuantiles, unknown, nil, nil, []string{why}, true
}

func quantilesOf(months []float64) Quantiles {
	at := func(level float64) figure.Number { return figure.Number(figure.QuantileOf(months, level)) }
	return Quantiles{at(0.5), at(0.9), at(0.99)}
}

// ordinaryMonth returns the mean spend of a month without incidents.
func (e evidence) ordinaryMonth(days *resample.Days) float64 {
	if len(e.days) == 0 {
		return MonthDays * e.ordinaryUSD / e.observed
	}
	return MonthDays * days.Mean
}

// kinds returns what each kind of incident added.
func (e evidence) kinds() []float64 {
	usd := make([]float64, min(len(e.extras), resample.MostKinds))
	for i, extra := range e.extras {
		usd[resample.KindOf(i, len(e.extras))] += extra
	}
	return usd
}

// publishedOutages draws what a month's outages add if each published incident takes a route down wholly.
func publishedOutages(random *rand.Rand, outages []Outage) (usd float64) {
	for _, o := range outages {
		everyDays, hours := resample.Published(o.provider)
		for at := random.ExpFloat64() * everyDays; at < MonthDays; at += random.ExpFloat64() * everyDays {
			// Requests that fail cost nothing, but that is no saving to plan on.
			usd += random.ExpFloat64() * hours * max(float64(o.MeanHourUSD), 0)
		}
	}
	return usd
}
