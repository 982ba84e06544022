package sample

import (
	"fmt"
	"math"
	"slices"

	"github.com/hindcast/hindcast/internal/phrase"
)

// Counted reports whether a weighted sum of logged costs is one that the server counted, and so is exact. d may be nil.
func (d *Drawn) Counted(usd float64) bool {
	const rounding = 1e-7 // a trace keeps seven digits of each cost
	return d != nil && slices.ContainsFunc(d.Costs, func(counted float64) bool { return counted > 0 && math.Abs(usd-counted) <= rounding*counted })
}

// String says what was read, and how far its figures hold.
func (d *Drawn) String() string {
	kept := "a weighted sample of whole requests, with every troubled one"
	if !d.AllTroubled {
		kept = "a weighted sample of whole requests; the troubled ones were too many to read them all"
	}
	exact := map[[2]bool]string{
		{true, true}:   "The count of requests and the logged cost are exact, and the other figures",
		{true, false}:  "The count of requests is exact, and the other figures",
		{false, true}:  "The logged cost is exact, and the other figures",
		{false, false}: "The figures",
	}[[2]bool{d.ExactRequests, d.ExactCost}]
	return fmt.Sprintf("%s has %s rows, so the server sent %s: %s. %s are estimates whose intervals include the sampling",
		d.Source, phrase.Count(d.Rows), phrase.Count(d.Read), kept, exact)
}
