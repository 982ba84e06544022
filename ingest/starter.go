package ingest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// usualNames are the folded names that tables give to native fields, the likeliest first.
var usualNames = []struct{ field, names string }{
	{"operation_id", "operationid requestid reqid correlationid"},
	{"started_at", "startedat starttime start timestamp ts time t createdat requestcreatedat timegenerated datetime date"},
	{"latency_ms", "latencyms latency latencys latencyseconds durationms duration durations elapsedms elapsed responsetimems responsetime delayms generationtimems ms"},
	{"ended_at", "endedat endtime end finishedat"},
	{"ttft_ms", "ttftms ttft timetofirsttokenms timetofirsttoken"},
	{"workload", "workload"},
	{"route", "route backend deployment"},
	{"provider", "provider providername vendor"},
	{"model", "model modelname modelid modelpermaslug"},
	{"outcome", "outcome success ok status result"},
	{"status_code", "statuscode httpstatus httpcode responsestatus responsecode code status"},
	{"error_type", "errortype errorcode errorclass"},
	{"error_message", "errormessage error"},
	{"finish_reason", "finishreason finishreasonnormalized stopreason"},
	{"input_tokens", "inputtokens prompttokens tokensprompt tokensin contexttokens"},
	{"output_tokens", "outputtokens completiontokens tokenscompletion tokensout generatedtokens"},
	{"cost_usd", "costusd cost costtotal totalcost spend"},
}

// guessColumns returns the column that each field seems to be in. The guesses are only ever shown, never used.
func guessColumns(t *table) map[string]string {
	guesses := map[string]string{}
	for _, usual := range usualNames {
		for name := range strings.FieldsSeq(usual.names) {
			if c, ok := t.find(name); ok && t.canHold(c, usual.field) {
				guesses[usual.field] = c.name
				break
			}
		}
	}
	if i := slices.IndexFunc(t.columns, func(c column) bool {
		return t.looks[c.name] == "TIMESTAMP" || strings.HasPrefix(c.sqlType, "TIMESTAMP")
	}); i >= 0 && guesses["started_at"] == "" {
		guesses["started_at"] = t.columns[i].name
	}
	return guesses
}

// canHold tells a status that is a number from one that is a word.
func (t *table) canHold(c column, field string) bool {
	number := t.looks[c.name] == "DOUBLE" || integerType.MatchString(c.sqlType) || realType.MatchString(c.sqlType)
	switch field {
	case "status_code":
		return number || c.sqlType == "VARCHAR" && t.looks[c.name] == ""
	case "outcome":
		return !number || fold(c.name) != "status"
	}
	return true
}

var plainWord = regexp.MustCompile(`^[A-Za-z_][\w.]*$`)

// starterMapping writes a mapping from guesses, with the main fields that had none left to fill in.
func starterMapping(guesses map[string]string) string {
	wanted := []string{"operation_id", "started_at", "route", "status_code"}
	if guesses["ended_at"] == "" {
		wanted = append(wanted, "latency_ms")
	}
	var b strings.Builder
	fmt.Fprintf(&b, "version: %d\ncolumns:\n", mappingVersion)
	for _, usual := range usualNames {
		switch name := guesses[usual.field]; {
		case plainWord.MatchString(name):
			fmt.Fprintf(&b, "  %s: %s\n", usual.field, name)
		case name != "":
			fmt.Fprintf(&b, "  %s: %q\n", usual.field, name)
		case slices.Contains(wanted, usual.field):
			fmt.Fprintf(&b, "  # %s: COLUMN\n", usual.field)
		}
	}
	if latency := fold(guesses["latency_ms"]); latency != "" && !strings.HasSuffix(latency, "ms") {
		unit := "UNIT # its name does not say: s, ms, us or ns"
		if strings.HasSuffix(latency, "s") {
			unit = "s"
		}
		b.WriteString("units:\n  latency_ms: " + unit + "\n")
	}
	return strings.TrimSuffix(b.String(), "\n")
}
