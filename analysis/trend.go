package analysis

import (
	"fmt"
	"math"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// Trend is a workload's requests in equal slices of the log's time.
type Trend []Slice

// Slice counts what happened to the requests that arrived in one period.
type Slice struct {
	From, To time.Time
	// Failed got no accepted answer; Rescued got one, but not from their first attempt.
	Requests, Failed, Rescued float64
	// Answers are the attempts that the provider completed; Rejected are those that failed validation.
	Attempts, Answers, Rejected float64
	// squares adds up the squares of the answers' weights.
	squares float64
}

// evidence is how many unweighted answers would tell as much.
func (s *Slice) evidence() float64 { return s.Answers * s.Answers / s.squares }

const slicesPerTrend = 96

// trends returns the trend of each workload that has a timeline.
func (in *Inputs) trends() map[string]Trend {
	t, trends := in.Trace, map[string]Trend{}
	from, to := t.Covered().Ends()
	width := to.Sub(from)/slicesPerTrend + 1
	byGroup := make([]Trend, len(t.Groups))
	for i := range t.Requests {
		q, w := &t.Requests[i], t.WeightOf(i)
		if byGroup[q.Group] == nil {
			name := t.Groups[q.Group].Workload
			if trends[name] == nil {
				trends[name] = newTrend(from.UTC(), width)
			}
			byGroup[q.Group] = trends[name]
		}
		s := &byGroup[q.Group][min(max(q.Arrival, from), to).Sub(from)/width] // a stray counts at the nearer end
		switch s.Requests += w; {
		case q.Outcome != routing.Accepted:
			s.Failed += w
		case q.Count > 0 && (!in.Roles[q.First].Final || in.Roles[q.First].Later):
			s.Rescued += w
		}
		for _, a := range t.AttemptsOf(i) {
			if s.Attempts += w; a.Class.Answered() {
				s.Answers, s.squares = s.Answers+w, s.squares+w*w
			}
			if a.Class == routing.Validation {
				s.Rejected += w
			}
		}
	}
	return trends
}

func newTrend(from time.Time, width time.Duration) Trend {
	trend := make(Trend, slicesPerTrend)
	for i := range trend {
		trend[i].From, trend[i].To = from, from.Add(width)
		from = trend[i].To
	}
	return trend
}

func (s *Slice) addAnswers(other *Slice) {
	s.To = other.To
	s.Attempts, s.Answers, s.Rejected, s.squares = s.Attempts+other.Attempts, s.Answers+other.Answers, s.Rejected+other.Rejected, s.squares+other.squares
}

func (s *Slice) rejectedShare() float64 { return s.Rejected / s.Answers }

// risingRejections describes the period in which validation most clearly rejected
// more answers than before it. It returns "" unless the rise is both sure and large.
func (t Trend) risingRejections() string {
	// Thousands of periods are tried, so chance alone reaches about 4 standard deviations.
	const sure, factor, step, fewest = 5, 1.5, 0.005, 10
	var before, was, risen Slice
	best := float64(sure)
	for i := 1; i < len(t); i++ {
		before.addAnswers(&t[i-1])
		during := Slice{From: t[i].From}
		for j := i; j < len(t); j++ {
			during.addAnswers(&t[j])
			from, to := before.rejectedShare(), during.rejectedShare()
			// After this transform a share's variance is 1/4n whatever the share, so rare rejections are judged fairly.
			z := 2 * (math.Asin(math.Sqrt(to)) - math.Asin(math.Sqrt(from))) / math.Sqrt(1/before.evidence()+1/during.evidence())
			if z > best && to >= max(factor*from, from+step) && to*during.evidence() >= fewest {
				best, was, risen = z, before, during
			}
		}
	}
	if risen.Answers == 0 {
		return ""
	}
	const layout = "2006-01-02 15:04"
	until := "to the end of the log"
	if risen.To.Before(t[len(t)-1].From) {
		until = "to " + risen.To.Format(layout)
	}
	return fmt.Sprintf("validation rejected %.1f%% of answers from %s UTC %s, up from %.1f%%; HTTP success, at %.1f%%, does not show it",
		100*risen.rejectedShare(), risen.From.Format(layout), until, 100*was.rejectedShare(), 100*risen.Answers/risen.Attempts)
}
