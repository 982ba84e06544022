package gateway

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
	// Lookalikes gives, by a column that shows it, why another file of the same producer cannot be read.
	Lookalikes map[string]string
}
