package model

import (
	"math"
	"time"
)

// Stretches says that some requests are a few whole stretches of a longer log, and what each request stands for.
// Unlike a sample_rate, that adds nothing to the load: the stretches hold all of theirs.
type Stretches struct {
	// Read is the time that the stretches take up, with their warm-up, and Counted each one's time after that.
	Read    Covered
	Counted []Stretch
	// WarmUp is how long a stretch has run before it counts.
	WarmUp time.Duration
	// Whole is the time that the longer log covers.
	Whole time.Duration
	// Strata are the sets of requests that weigh the same. The first holds the warm-ups, and weighs nothing.
	Strata []Stratum
}

// Reweightings is how many other weights a stratum has.
const Reweightings = 16

// Stratum is some like requests of one stretch.
type Stratum struct {
	// Stretch is an index in Counted.
	Stretch int32
	Weight  float64
	// Others are factors on the weight, each as another choice of stretches might have given.
	Others [Reweightings]float32
}

// SamplingError returns a figure's standard error from the choice of stretches, given how far each reweighting moves it.
func SamplingError(moves *[Reweightings]float64) float64 {
	// The reweightings are successive differences, each of which moves a figure by half its error.
	const undo = 2
	squares := 0.0
	for _, move := range moves {
		squares += orZero(move * move)
	}
	return undo * math.Sqrt(squares/Reweightings)
}

// StandsFor returns how many of the longer log's requests an arrival stands for. It is 1 where there is no longer log.
func (t *Traffic) StandsFor(i int) float64 { return t.Stretches.weightOf(t.Stratum, i) }

// StandsFor returns how many requests the logged request i stands for, by its sample_rate and by its stretch.
func (t *Trace) StandsFor(i int) float64 { return t.WeightOf(i) * t.Stretches.weightOf(t.Stratum, i) }

// WarmsUp reports whether the logged request i is there only for the load that it brings.
func (t *Trace) WarmsUp(i int) bool { return t.Stretches != nil && t.Stratum[i] == 0 }

func (s *Stretches) weightOf(strata []uint32, i int) float64 {
	if s == nil {
		return 1
	}
	return s.Strata[strata[i]].Weight
}

// Hours returns the time that the arrivals stand for.
func (t *Traffic) Hours() float64 { return t.Stretches.hours(t.Covered) }

// Hours returns the time that the requests stand for.
func (t *Trace) Hours() float64 { return t.Stretches.hours(t.Covered) }

func (s *Stretches) hours(covered func() Covered) float64 {
	if s == nil {
		return covered().Duration().Hours()
	}
	return s.Whole.Hours()
}
