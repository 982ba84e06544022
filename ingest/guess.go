package ingest

import (
	"regexp"
	"slices"
	"strings"
)

// usualNames are the folded names that tables give to native fields, the likeliest first. Times and durations are also found by their words.
var usualNames = []struct{ field, names string }{
	{"operation_id", "operationid requestid reqid correlationid"},
	{"started_at", "startedat starttime start started timestamp ts time t createdat requestcreatedat timegenerated datetime created epoch date"},
	{"latency_ms", "latencyms latency"},
	{"ended_at", "endedat endtime end ended finishedat"},
	{"ttft_ms", "ttftms ttft"},
	{"workload", "workload"},
	{"route", "route backend deployment"},
	{"provider", "provider providername vendor"},
	{"model", "model modelname modelid modelpermaslug"},
	{"outcome", "outcome success issuccess succeeded successful ok isok status result"},
	{"status_code", "statuscode httpstatus httpstatuscode httpcode responsestatus responsestatuscode responsecode code status"},
	{"error_type", "errortype errorcode errorclass errorkind exceptiontype"},
	{"error_message", "errormessage errormsg errmsg error err exception"},
	{"finish_reason", "finishreason finishreasonnormalized stopreason"},
	{"stream", "stream streamed streaming isstream isstreaming"},
	{"input_tokens", "inputtokens prompttokens tokensprompt tokensin contexttokens"},
	{"output_tokens", "outputtokens completiontokens tokenscompletion tokensout generatedtokens"},
	{"cost_usd", "costusd cost costtotal totalcost totalcostusd spend costcents"},
}

// failureFlag matches the folded names of columns that are true for a failure. Its group is set where that is a timeout.
var failureFlag = regexp.MustCompile(`^(?:is|has|had|was|did)?(?:error|errored|fail|failed|failure|(timedout))$|^(?:is|was|did|had)(timeout)$`)

// dateField is the key in the guesses for a column of days, whose times of day are in another.
const dateField = "date"

// guessColumns returns the column that each field seems to be in. The guesses are only ever shown, never used.
func guessColumns(t *table) map[string]string {
	g := guesser{t, map[string]string{}}
	g.best("ttft_ms", firstTokenScore)
	g.best("latency_ms", latencyScore)
	g.best("ended_at", momentScore(endWords))
	g.best("started_at", momentScore(startWords))
	for _, usual := range usualNames {
		for name := range strings.FieldsSeq(usual.names) {
			if c, ok := t.find(name); ok && (usual.field != "error_message" || !t.holdsFlags(c)) {
				g.offer(usual.field, c)
			}
		}
	}
	g.best("started_at", momentScore(clockWords))
	for _, c := range t.columns {
		if t.holdsTimes(c) {
			g.offer("started_at", c)
		}
		if failureFlag.MatchString(fold(c.name)) {
			g.offer("error_type", c)
			g.offer("error_message", c)
		}
	}
	if day, ok := t.find(dateField); ok && fold(g.found["started_at"]) == "time" && t.looks[day.name] == "VARCHAR" && t.looks[g.found["started_at"]] == "VARCHAR" {
		g.found[dateField] = day.name
	}
	return g.found
}

type guesser struct {
	table *table
	found map[string]string
}

func (g guesser) free(field string, c column) bool {
	for _, name := range g.found {
		if name == c.name {
			return false
		}
	}
	return g.found[field] == "" && g.table.canHold(c, field)
}

func (g guesser) offer(field string, c column) {
	if g.free(field, c) {
		g.found[field] = c.name
	}
}

// best gives a field the free column with the highest score above 0, and the first of equals.
func (g guesser) best(field string, score func(words []string, unit string) int) {
	var best column
	most := 0
	for _, c := range g.table.columns {
		if s := score(nameWords(c.name)); s > most && g.free(field, c) {
			best, most = c, s
		}
	}
	if most > 0 {
		g.found[field] = best.name
	}
}

func (t *table) holdsTimes(c column) bool {
	return t.looks[c.name] == "TIMESTAMP" || strings.HasPrefix(c.sqlType, "TIMESTAMP")
}

func (t *table) holdsFlags(c column) bool {
	return t.looks[c.name] == "BOOLEAN" || c.sqlType == "BOOLEAN"
}

// canHold tells a status that is a number from one that is a word, a duration from a time, and a flag from either.
func (t *table) canHold(c column, field string) bool {
	number := t.looks[c.name] == "DOUBLE" || integerType.MatchString(c.sqlType) || realType.MatchString(c.sqlType)
	switch field {
	case "status_code":
		return number || c.sqlType == "VARCHAR" && t.looks[c.name] == ""
	case "outcome":
		return !number || fold(c.name) != "status"
	case "latency_ms", "ttft_ms":
		return !t.holdsFlags(c) && !t.holdsTimes(c)
	case "started_at", "ended_at":
		return !t.holdsFlags(c)
	}
	return true
}

// The words of which the names of times and durations are made.
var (
	durationWords = strings.Fields("latency duration elapsed took taken e2e rtt roundtrip runtime walltime responsetime delay dur lat")
	wholeWords    = strings.Fields("e2e total overall full wall")
	callWords     = strings.Fields("request req response resp call api llm http generation gen inference completion processing execution exec run round trip clock time in")
	// A name with one of these is of a part of the call, a setting or a statistic.
	otherWords = strings.Fields(`first ttft ttfb queue queued connect connection dns tls wait token tokens inter itl tpot per prefill decode load eval overhead
		timeout limit deadline budget backoff retry avg mean median min max p50 p90 p95 p99 audio video cache moderation guardrail`)
	startWords = strings.Fields("start started begin began sent")
	endWords   = strings.Fields("end ended finish finished completed stop")
	clockWords = strings.Fields("timestamp ts time datetime epoch unix utc at created requested logged event request req call t")
)

var (
	wordStart = regexp.MustCompile(`(\p{Ll})(\p{Lu})|(\p{Lu})(\p{Lu}\p{Ll})`)
	endToEnd  = regexp.MustCompile(`end[^\pL]?(to|2)[^\pL]?end`)
)

// nameWords splits a column's name into its words, in lower case, and its unit of time, if it has one.
func nameWords(name string) (words []string, unit string) {
	name = endToEnd.ReplaceAllString(strings.ToLower(wordStart.ReplaceAllString(name, "$1$3 $2$4")), "e2e")
	for word := range strings.FieldsSeq(notWord.ReplaceAllString(name, " ")) {
		// In a name, min is as often a minimum.
		if u := timeUnit(word); u != "" && (u != "min" || len(word) > len(u)) {
			unit = u
		} else if stem, joined := strings.CutSuffix(word, "ms"); joined && (slices.Contains(durationWords, stem) || stem == "ttft") {
			words, unit = append(words, stem), "ms"
		} else {
			words = append(words, word)
		}
	}
	return words, unit
}

func anyOf(words []string, lists ...[]string) bool {
	all := slices.Concat(lists...)
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(all, word) })
}

func onlyOf(words []string, lists ...[]string) bool {
	all := slices.Concat(lists...)
	return !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(all, word) })
}

// points adds up the signs that hold, of which each counts for more than all those after it.
func points(signs ...bool) (n int) {
	for _, holds := range signs {
		if n *= 2; holds {
			n++
		}
	}
	return n
}

func latencyScore(words []string, unit string) int {
	named, plain := anyOf(words, durationWords), onlyOf(words, durationWords, wholeWords, callWords)
	timed := unit != "" || len(words) > 1 && slices.Contains(words, "time")
	if anyOf(words, otherWords, startWords, endWords) || !named && (!plain || !timed) || slices.Equal(words, []string{"lat"}) && unit == "" {
		return 0
	}
	return points(plain, anyOf(words, wholeWords), named, unit != "", slices.Contains(words, "latency"), true)
}

func firstTokenScore(words []string, unit string) int {
	joined := strings.Join(words, "")
	if !slices.Contains(words, "ttft") && !strings.Contains(joined, "firsttoken") || anyOf(words, []string{"at", "ts", "timestamp", "timeout", "avg", "mean", "max"}) {
		return 0
	}
	return points(unit != "", true)
}

// momentScore finds the name of a point in time that has one of the marks. Alone, such a word may mean anything.
func momentScore(marks []string) func([]string, string) int {
	return func(words []string, unit string) int {
		return points((len(words) > 1 || unit != "") && anyOf(words, marks) && onlyOf(words, marks, clockWords))
	}
}
