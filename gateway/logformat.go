package gateway

import "cmp"

// RequestedLabel is the label under which a format's query keeps what the gateway chose a request's rule by, where
// that is not the workload: the model that was asked for, or the rule's name. See [routing.Workload.LoggedAs].
const RequestedLabel = "label_requested"

// LogFormat is a way of reading a table as attempts.
type LogFormat struct {
	// Name is what --from takes.
	Name string
	// Signs recognise the format: a table has every column of one of these space-separated lists.
	Signs []string
	// Reads names the columns that Query finds in its relation, source: all as text, and NULL where the table lacks one.
	Reads string
	// Query gives the fields of the native log. It may call its gateway's macros, and those of ingest/macros.sql and ingest/helpers.sql.
	Query string
	// Optional allows rows without a start time or a latency.
	Optional bool
	// Calls says which rows are model calls, for a file that has none.
	Calls string
	// Advice is the step that would make the log show more, for logs that hide attempts.
	Advice string
	// FirstFailureAdvice replaces Advice where rows cover only a request's first failure.
	FirstFailureAdvice string
	// HidesSkips is set if a request that skips a route in cooldown is logged as one for the fallback's workload.
	HidesSkips bool
	// ProxyRejects is set if only a proxy logs rejections in this format, and a library does not.
	ProxyRejects bool
	// Metadata gives the paths of the objects that hold keys of the caller's own, and Tags the column with a list of the caller's tags.
	Metadata []string
	Tags     string
	// Lookalikes gives, by a column that shows it, why another file of the same producer cannot be read.
	Lookalikes map[string]string
	// Stored is how the format lies in a database.
	Stored Stored
}

// Stored says how to read a format from a database without its prompts, and by time.
type Stored struct {
	// Table is the name that its producer gives the table, which a URL may then leave out.
	Table string
	// Start is the column with a row's start.
	Start string
	// Keys gives, for each column of Reads that holds JSON, the paths that Query reads in it, such as "status choices.0.finish_reason".
	// Nothing else of the column leaves the server. Of a key that ends in "?", Query asks only whether it is there.
	Keys map[string]string
	// Attributes is like Keys for a flat object, and gives a regular expression for the keys.
	Attributes map[string]string
	// Settled is set if a row may still change.
	Settled Settled
	// Values gives, by column, the only values that a call's row has. ClickHouse leaves out the rest.
	Values map[string]string
	// WrittenAtStart is set if a row is written when its call starts, and gains its End later.
	WrittenAtStart bool
	// Spans is set if the rows are the spans of traces, each with its trace as Request.
	Spans Spans

	// These columns let a server sort the rows for a sample. Without Request, which is equal for the rows of a request, it cannot take one.
	Request, Group, Latency, End, Cost string
	// Good gives, by column, what an accepted call has there, in lower case.
	Good map[string]string
}

// Settled is a condition on a column, in Postgres's SQL, that a row meets once it will not change again.
type Settled struct{ Column, Condition string }

// Spans says which spans may be model calls: those with a key in the column Attributes that Call matches.
type Spans struct{ Attributes, Call string }

// Marks are SQL conditions on native fields, which help to split a trace into requests. They go by
// the row and not by its format, since a row may have been exported and loaded again. Any may be empty.
type Marks struct {
	// Cooldown is a route that the gateway refused without a call.
	Cooldown string
	// KeepsCall is a failure whose call_id lasts for the whole request.
	KeepsCall string
	// ShortBackoff is a route whose waits double from half a second, with up to 0.75 s of jitter.
	ShortBackoff string
}

// Marks returns conditions that hold where those of any of the gateways do.
func (l List) Marks() Marks {
	all := Marks{"false", "false", "false"}
	for _, g := range l {
		all.Cooldown += " OR " + cmp.Or(g.Marks.Cooldown, "false")
		all.KeepsCall += " OR " + cmp.Or(g.Marks.KeepsCall, "false")
		all.ShortBackoff += " OR " + cmp.Or(g.Marks.ShortBackoff, "false")
	}
	return all
}
