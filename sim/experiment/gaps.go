package experiment

import (
	"fmt"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/internal/notation"
	"github.com/hindcast/hindcast/internal/yamlfile"
)

// Gap is something that a forecast needs and the log does not show.
type Gap struct {
	// Route is empty when it concerns all of them.
	Route string `json:"route"`
	// Problem says what is missing, and Remedy which data would supply it.
	Problem string `json:"problem"`
	Remedy  string `json:"remedy"`
}

func (g Gap) String() string { return g.Problem + " " + g.Remedy }

// gapsIn lists where a forecast leans on data that the log lacks.
func gapsIn(m *model.Model, f *Forecast, keys notation.Keys) []Gap {
	const (
		// Twenty answers beyond its p99 place a route's tail to within a few percent.
		enoughAnswers = 2000
		// Fewer attempts than this share of the requests cannot move p99 much.
		matters = 0.002
		wide    = 0.05
	)
	gaps := []Gap{}
	p99 := f.AcceptedP99
	for _, r := range m.Routes() {
		use := f.Routes[r.Name]
		attempts := float64(use.Attempts)
		ordinary := fmt.Sprintf("About 2,000 ordinary requests on %q, or a benchmark run of it, would settle this.", r.Name)
		if f.stretched != nil {
			ordinary = "That is of the stretches that were read, so a larger max_rows may settle this."
		}
		gaps = slices.Concat(gaps, loadGaps(f, r.Name, keys), unconfirmedGaps(f, r.Name))
		if r.Twin != "" && attempts > 0 {
			gaps = append(gaps, Gap{
				r.Name, fmt.Sprintf("The log never saw %q answer, so it is taken to be %q, the same model at the same endpoint: "+
					"it has that one's speed, failures and incidents, and unless it states its own, its price and a share of its limits.", r.Name, r.Twin),
				keys.Either("If they differ, give it its own region or URL.", "If they differ, give it its own address in the config."),
			})
		}
		switch {
		case attempts < matters*f.Requests:
		case r.Answers == 0:
			gaps = append(gaps, Gap{r.Name, fmt.Sprintf("The log never saw %q answer, so its speed and failures are borrowed from other routes.", r.Name), ordinary})
		case r.Thin(), r.Answers < enoughAnswers && attempts > 2*float64(r.Answers) && p99.High-p99.Low > 2*wide*p99.Value:
			gaps = append(gaps, Gap{r.Name, fmt.Sprintf("The log holds only %d of the answers of %q, too few for the traffic that it would get.", r.Answers, r.Name), ordinary})
		case attempts*float64(use.Evidence.Extrapolated) >= matters*f.Requests:
			longest := yamlfile.FormatDuration(r.Longest.Round(100 * time.Millisecond))
			gaps = append(gaps, Gap{
				r.Name, fmt.Sprintf("No attempt on %q was watched for longer than %s, so what happens after that is extrapolated.", r.Name, longest),
				"A log with a longer timeout on some of the traffic, through an incident, would settle this.",
			})
		}
	}
	if f.cacheDoubt > figure.Negligible*f.TotalCost.Value {
		gaps = append(gaps, Gap{Problem: "Nothing shows how warm each route's prompt cache would be for the calls that move to it, so their cost is unsure.", Remedy: "A session_id in the log would settle this."})
	}
	return gaps
}

// Unsupported reports whether over a tenth of a forecast's attempts went to routes that the log never saw answer.
func Unsupported(m *model.Model, f *Forecast) bool {
	const most = 0.1
	var unseen, all float64
	for _, r := range m.Routes() {
		attempts := float64(f.Routes[r.Name].Attempts)
		if all += attempts; r.Answers == 0 {
			unseen += attempts
		}
	}
	return unseen > most*all
}
