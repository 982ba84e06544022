package ingest

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hindcast/hindcast/routing"
)

// allWell are the words for a success that outcomes and errors share.
var allWell = []string{"success", "ok", "200", "200.0", "200 ok", "http 200", "no error", "no_error", "noerror"}

// Outcomes that say only whether the call worked leave its class to the other fields.
var (
	vagueSuccess = slices.Concat(allWell, strings.Fields("true 1 succeeded successful completed complete done pass passed good yes y t 1.0 201 202 204 2xx"))
	vagueFailure = strings.Fields("error failure failed false 0 no n f 0.0")
)

// What a column of errors holds when there was none, and when it is only a flag.
var (
	noError   = slices.Concat(allWell, strings.Fields("false 0 0.0 f no n"))
	someError = strings.Fields("true 1 1.0 t yes y")
)

// usualFinishes end nearly all answers, so the classifier need not be asked about them.
var usualFinishes = slices.Concat(routing.TruncatedFinishes(),
	strings.Fields("stop end_turn tool_calls tool-calls tool_use function_call stop_sequence complete completed eos eos_token"))

// statusList is how nginx and its like write the statuses of a request's tries, with a dash for one that got none.
const statusList = `^(?:(?:[1-5]\d\d|-) *[,:;] *)+([1-5]\d\d)$`

var (
	lastStatus   = regexp.MustCompile(statusList)
	statusInText = regexp.MustCompile(`(?i)^(?:(?:http(?:/\d(?:\.\d)?)?|status|error|code)[ _:=-]*){0,3}([1-5]\d\d)(?:$|[ :_-]+\D)|\(([1-5]\d\d)\)$`)
	failureStem  = regexp.MustCompile(`(?i)err(?:or|no|\b)|fail|exception|time[d _-]*out|abort|cancel|refus|reject|denied|block|invalid|` +
		`crash|disconnect|unsuccess|throttl|\b[45]xx\b|^(?:ko|nok|false)$`)
	// An object of blanks is how a struct column, or a careful logger, writes that there was no error.
	emptyValue = regexp.MustCompile(`^(?:[][{},\s]|["'][\w.-]+["']\s*:|null|None|false|False|0|""|'')*$`)
)

// statusNames are the reason phrases of HTTP, folded.
var statusNames = func() map[string]int {
	names := map[string]int{}
	for status := http.StatusOK; status <= http.StatusNetworkAuthenticationRequired; status++ {
		if text := http.StatusText(status); text != "" {
			names[fold(text)] = status
		}
	}
	return names
}()

// parseStatus reads a status that comes with words, as in "HTTP 429" or "503 Service Unavailable", or that is only words.
// Of a list it takes the last, which is how the call ended.
func parseStatus(text string) (status int, ok bool) {
	text = lastStatus.ReplaceAllString(strings.TrimSpace(text), "$1")
	if m := statusInText.FindStringSubmatch(text); m != nil {
		status, err := strconv.Atoi(m[1] + m[2])
		return status, err == nil
	}
	if slices.Contains(vagueSuccess, strings.ToLower(text)) {
		return http.StatusOK, true
	}
	status, ok = statusNames[fold(text)]
	return status, ok
}

// classNamed returns the class that a word such as "Rate limited" stands for.
func classNamed(word string) (routing.Class, bool) {
	word = strings.NewReplacer(" ", "_", "-", "_").Replace(strings.ToLower(strings.TrimSpace(word)))
	for _, pair := range synonyms["outcome_class"] {
		if word == pair[0] {
			word = pair[1]
		}
	}
	class, err := routing.ParseClass(word)
	return class, err == nil && class != routing.Accepted
}

// reading returns SQL for a column that the input may lack, of one of the stages after conversion.
func (n normalizer) reading(stage, name string) string {
	if n.has(name) {
		return stage + name
	}
	return "NULL::VARCHAR"
}

// wordTerms read the cells that say how a call ended in the log's own words.
func (n normalizer) wordTerms() []string {
	word := "NULL::VARCHAR"
	if n.has("outcome") {
		word = "CASE WHEN c_outcome IS NULL THEN lower(trim(outcome::VARCHAR)) END"
	}
	terms := []string{word + " AS outcome_word"}
	for _, name := range []string{"error_type", "error_message"} {
		if n.has(name) {
			terms = append(terms, saysNoError("c_"+name)+" AS no_"+name)
		}
	}
	return terms
}

// saysNoError returns SQL for whether the text of an error says that there was none, which is NULL for no text.
func saysNoError(text string) string {
	return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN %s OR CASE WHEN is_bracketed(%[1]s) THEN is_empty(%[1]s) ELSE false END END",
		text, among("lower(trim(left("+text+", 16)))", slices.Concat(noError, blanks)))
}

// errorIn returns SQL for the text of an error field, which is NULL where it says that there was none.
func (n normalizer) errorIn(name string) string {
	if !n.has(name) {
		return "NULL::VARCHAR"
	}
	return fmt.Sprintf("CASE WHEN NOT no_%s THEN v_%[1]s END", name)
}

// endingTerms sum up what a row says of its end: failure_word is one written in the place of a class, a status or
// a latency, and stated is set if any cell tells of the end.
func (n normalizer) endingTerms() []string {
	failure := func(name string) string {
		return fmt.Sprintf("CASE WHEN %s IS NULL THEN NULL WHEN names_failure(%[1]s) THEN %[1]s END", n.reading("u_", name))
	}
	stated := []string{"coalesce(" + n.value("status_code") + ", 0) <> 0", n.value("cache_hit") + " IS true",
		"CASE WHEN outcome_word IS NULL THEN false ELSE " + among("outcome_word", slices.Concat(vagueSuccess, vagueFailure)) + " END"}
	for _, name := range []string{"outcome", "finish_reason", "validation", "error_type", "error_message"} {
		if n.has(name) {
			stated = append(stated, "v_"+name+" IS NOT NULL")
		}
	}
	answered := "coalesce(" + n.value("output_tokens") + ", 0) > 0"
	return []string{
		"(" + strings.Join(stated, " OR ") + ") AS stated",
		answered + " AS has_output",
		fmt.Sprintf("coalesce(%s, %s, CASE WHEN NOT (stated OR has_output) THEN %s END) AS failure_word", failure("outcome"), failure("status_code"), failure("latency_ms")),
	}
}

// doubted is SQL for a row that shows no failure, but too little to be taken for a success.
func (n normalizer) doubted() string {
	// Other rows have a status or a class, or else a latency is all that shows an answer.
	expected := n.reading("u_", "status_code") + " IS NOT NULL"
	switch {
	case n.optional:
	case n.has("status_code", "outcome"):
		expected = "true"
	case !n.has(endingFields...):
		expected = "latency IS NULL"
	}
	doubt := "NOT (stated OR has_output) AND " + expected
	if n.has("outcome") {
		// A word that is not known may be the log's name for a bad answer.
		doubt += fmt.Sprintf(" OR upper(u_outcome) <> lower(u_outcome) AND (%s = 'passed' OR has_output AND (%s < 300 OR %s IS NOT NULL)) IS NOT true",
			n.value("validation"), n.value("status_code"), n.value("finish_reason"))
	}
	return doubt
}

// doubtVerdict differs from the verdict on an error that fits no rule only in its empty status.
const doubtVerdict = "'ambiguous||" + routing.Unmatched + "'"

// verdict asks the classifier about each row that states no class and is not plainly an answer.
func (n normalizer) verdict() string {
	status, errorType, message := n.value("status_code"), n.errorIn("error_type"), n.errorIn("error_message")
	provider, finish, validation := n.value("provider"), n.value("finish_reason"), n.value("validation")
	judged := fmt.Sprintf("classify(%s, %s, NULL, NULL, %s, %s::VARCHAR)", provider, status, finish, validation)
	failedFinish := finish + " <> 'stop' AND " + among("lower("+finish+")", routing.FailedFinishes())
	// Any other reason that names a failure is read as an error's code.
	errorFinish := fmt.Sprintf("CASE WHEN %s IS NULL OR %[1]s = 'stop' THEN false WHEN %s THEN false ELSE names_failure(%[1]s) END",
		finish, among("lower("+finish+")", usualFinishes))
	return fmt.Sprintf(`CASE WHEN %[1]s IS NOT NULL THEN NULL
		WHEN %[2]s >= 300 OR %[3]s IS NOT NULL OR %[4]s IS NOT NULL OR failure_word IS NOT NULL THEN
			classify(%[7]s, %[2]s, left(nullif(concat_ws(' ', %[3]s, failure_word), ''), 200),
				left(coalesce(%[4]s, CASE WHEN contains(%[3]s, ' ') THEN %[3]s END, failure_word), 4096), NULL, NULL)
		WHEN outcome_word IS NOT NULL AND %[8]s THEN classify(%[7]s, %[2]s, 'error', NULL, NULL, NULL)
		WHEN %[6]s = 'failed' OR %[9]s THEN %[10]s
		WHEN %[14]s THEN classify(%[7]s, %[2]s, left(%[5]s, 200), NULL, %[5]s, NULL)
		WHEN %[11]s THEN %[12]s WHEN %[13]t THEN %[10]s END`,
		n.value("outcome"), status, errorType, message, finish, validation, provider,
		among("outcome_word", vagueFailure), failedFinish, judged, n.doubted(), doubtVerdict, n.judgeAnswers, errorFinish)
}

func (n normalizer) outcome() string {
	stated := n.value("outcome")
	if n.has("outcome") && n.has("validation") {
		stated = "CASE WHEN v_outcome = 'accepted' AND v_validation = 'failed' THEN 'validation'::outcome_class ELSE v_outcome END"
	}
	return "coalesce(" + stated + ", split_part(verdict, '|', 1)::outcome_class, 'accepted'::outcome_class)"
}
