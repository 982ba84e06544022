package remote

import (
	"context"
	"io"
	"time"

	"github.com/hindcast/hindcast/ingest/sample"
)

// LongestRequest is how far apart the starts of one request's rows are taken to be, at most.
const LongestRequest = 15 * time.Minute

// ShareColumn is the last column of a sample: the share of the requests like this row's that was read.
const ShareColumn = "hindcast_share_read"

// Sampler is a table whose server can add it up and send a sample of it. It heeds [Query.Filter].
type Sampler interface {
	Table
	// MaxRows is the most rows that the server should send for one command.
	MaxRows() int64
	// Size returns about how many rows a copy would have, given what [Table.Hours] counted.
	Size(ctx context.Context, q Query, hours []Hour) (int64, error)
	// Sample is like [Table.Copy], for a weighted sample of whole requests. q must have a Start.
	Sample(ctx context.Context, q Query, d Draw, w io.Writer) (*sample.Drawn, error)
}

// Filter leaves on the server rows that a load has no use for.
type Filter struct {
	// Values gives, by column, the only values that are wanted.
	Values map[string][]string
	// Finished names a column that is empty while a call still runs. Such a row is left for later, unless it is old.
	Finished string
	// Traces is set if the rows are spans, of which only the traces with a model call are wanted.
	Traces *Traces
}

// Traces says which spans are model calls.
type Traces struct {
	// ID and Attributes are columns. Call matches the keys in Attributes that only a model call has.
	ID, Attributes, Call string
}

// Draw says what sample to take.
type Draw struct {
	Roles
	Purpose sample.Purpose
	// Hours and Size are what the table gave for the query.
	Hours []Hour
	Size  int64
	// Since and Until are the time asked for, whose totals are to be exact. The query's is a little wider. Either may be zero.
	Since, Until time.Time
	Progress     func(done, total int64)
}

// Roles name the columns by which a server sorts rows for a sample. Any may be empty.
// They decide how well the sample is spent, and only Request decides whether it is fair.
type Roles struct {
	// Request is equal for the rows of one request. Without it each row is one.
	Request string
	// NoRequest is a regular expression for the values of Request that are no id.
	NoRequest string
	// Group is the workload, or the nearest thing to it.
	Group string
	// End serves if there is no Latency.
	Latency, End string
	// Rate is the log's own sample_rate.
	Rate string
	// Amounts are the cost, or else the counts of tokens.
	Amounts []string
	// Good gives, by column, what an accepted call may have there, in lower case. It may also have nothing.
	Good map[string][]string
}
