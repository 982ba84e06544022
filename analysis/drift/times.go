package drift

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/ingest"
)

// timeScale judges the logarithms of times.
var timeScale = scale{
	least: 1.15, leastStep: 20, daySpread: 0.07, value: math.Exp,
	ratio: func(now, usual mean) (float64, float64) {
		return now.value - usual.value, now.variance + usual.variance
	},
	standsOut: func(t tally, level float64) bool {
		const slower = 1.3
		return t.mean()-level > math.Log(slower)+sure*math.Sqrt(t.variance)/t.weight
	},
}

// times returns the series of a latency: for each answer, how much slower it was than those of its size.
func (r *route) times(m Measure) *series {
	timeOf := func(a ingest.Answer) float64 { return a.LatencyMS }
	if m == FirstToken {
		timeOf = func(a ingest.Answer) float64 { return a.TTFTMS }
	}
	answers := slices.DeleteFunc(slices.Clone(r.answers), func(a ingest.Answer) bool { return !(timeOf(a) > 0) })
	// Answers of one class share a law of size, and those of one cell are of about the same size too.
	type class struct {
		kind
		stream, hasInput, hasOutput bool
	}
	type cell struct{ class, input, output, reasoning int }
	classes, cells, members := numbering[class]{}, numbering[cell]{}, map[int][]int{}
	s, unsized := &series{scale: timeScale, points: make([]point, len(answers))}, 0
	for i, a := range answers {
		k := classes.of(class{r.kinds[a.Shape], a.Stream, !math.IsNaN(a.Input), !math.IsNaN(a.Output)})
		c, size := cell{class: k, input: octave(a.Input), output: octave(a.Output)}, a.Output
		if m == FirstToken {
			c.output, c.reasoning, size = 0, octave(a.Reasoning), a.Input
		}
		if math.IsNaN(size) {
			unsized++
		}
		members[k] = append(members[k], i)
		log := math.Log(timeOf(a))
		s.points[i] = point{slotOf(a.At), cells.of(c), tally{weight: a.Weight, logged: 1, sum: log, raw: log}}
	}
	for _, places := range members {
		discountSizes(s.points, answers, places)
	}
	weigh(s.points)
	s.unsized = 2*unsized > len(answers)
	s.fairAt = func(split slot) (points []point) {
		longest := r.longestAllowed(split)
		for i, p := range s.points {
			if limit, ok := longest[r.kinds[answers[i].Shape].workload]; !ok || !(answers[i].LatencyMS > limit) {
				points = append(points, p)
			}
		}
		return points
	}
	return s
}

func logTokens(n float64) float64 { return math.Log2(1 + max(figure.Or(n, 0), 0)) }

func octave(tokens float64) int { return int(logTokens(tokens)) }

// discountSizes takes from some points' sums what a least-squares fit to their answers' token counts explains.
// The fit is over all the time, so where sizes and times changed together, the sizes get the blame.
func discountSizes(points []point, answers []ingest.Answer, places []int) {
	const terms = 10
	termsOf := func(a *ingest.Answer) [terms]float64 {
		const middle = 8 // keeps the squares small
		in, out, fresh := logTokens(a.Input)-middle, logTokens(a.Output)-middle, logTokens(a.Input-figure.Or(a.Cached, 0))-middle
		thought := logTokens(a.Reasoning)
		return [terms]float64{1, in, out, in * in, out * out, in * out, fresh, fresh * fresh, thought, thought * thought}
	}
	var products [terms * terms]float64
	var sums [terms]float64
	for _, i := range places {
		x := termsOf(&answers[i])
		for j := range terms {
			sums[j] += x[j] * points[i].sum
			for k := j; k < terms; k++ {
				products[j*terms+k] += x[j] * x[k]
			}
		}
	}
	for j := range terms {
		products[j*terms+j] += 1e-6 * float64(len(places)) // terms that do not vary would leave no one solution
	}
	var factors mat.Cholesky
	var fit mat.VecDense
	if !factors.Factorize(mat.NewSymDense(terms, products[:])) || factors.SolveVecTo(&fit, mat.NewVecDense(terms, sums[:])) != nil {
		return // the cells still keep sizes apart
	}
	for _, i := range places {
		for j, x := range termsOf(&answers[i]) {
			points[i].sum -= x * fit.AtVec(j)
		}
	}
}

// weigh turns points that hold one answer's values into weighted sums. Within an hour the answers keep their
// weights' proportions. A busy hour counts for no more than a sample of it shows, so that no one hour decides.
func weigh(points []point) {
	const fullHour = 48
	var variance float64 // from one answer to the next, which slow changes do not add to
	for i := 1; i < len(points); i++ {
		step := points[i].sum - points[i-1].sum
		variance += step * step / float64(2*(len(points)-1))
	}
	for hour := range runs(points, slotsPerHour) {
		all := total(hour)
		for i := range hour {
			p := &hour[i]
			w := p.weight / all.weight * min(all.logged, fullHour)
			p.tally = tally{weight: w, logged: 1, sum: w * p.sum, variance: w * w * variance, raw: w * p.raw}
		}
	}
}
