// Package sample plans which part of a very large table to read, and what each piece of it stands for.
// It knows no database: a server counts, this package chooses, and the server sends what was chosen.
package sample

import "time"

// Purpose is what a log is read for, which decides what may be left out of a very large one.
type Purpose int

// The purposes.
const (
	// Keep needs every row, as a store or an export does.
	Keep Purpose = iota
	// Measure needs a weighted sample of whole requests.
	Measure
	// Replay needs that, and whole stretches of time.
	Replay
)

// Drawn describes a sample that was loaded in the place of a table. Its rows have their sample_rate, so together they stand for the whole table.
type Drawn struct {
	Source string `json:"source"`
	// Rows counts those of the table, in the time asked for, and Read those that the server sent.
	Rows int64 `json:"rows"`
	Read int64 `json:"rows_read"`
	// AllTroubled is set if every request that had trouble was read.
	AllTroubled bool `json:"all_troubled"`
	// Totals are the server's. Costs are its sums of the logged cost in USD: that of all the rows, and each workload's.
	Totals Totals    `json:"-"`
	Costs  []float64 `json:"-"`
	// SharedIDs is set where an id has too many calls for one request, so that the server's count of requests is short.
	SharedIDs bool `json:"-"`
	// These are set where the weighted rows give back its count of requests, and its sum of the logged cost.
	ExactRequests bool `json:"exact_requests"`
	ExactCost     bool `json:"exact_logged_cost"`
	// Stretches are in order of time, and do not overlap. There are none unless the purpose is [Replay].
	Stretches []Stretch `json:"stretches,omitempty"`
}

// Stretch is a period of which every request was read, at a sample_rate of 1.
type Stretch struct {
	// The requests that arrive in [Warm, From) only fill the queues, quotas and breakers that those in [From, To) meet.
	Warm time.Time `json:"warm_from"`
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Weight is how many like periods it stands for.
	Weight float64 `json:"weight"`
	// Rank numbers the stretches from 0 so that neighbours are alike. What sets neighbours apart shows the sample's error.
	Rank int `json:"-"`
}

// Slice is what a server counted in one step of time.
type Slice struct {
	At time.Time
	// Troubled rows do not look like accepted answers, and Slow ones took longer than about 99% of their workload's requests do.
	Rows, Troubled, Slow int64
}
