package ingest

import (
	"cmp"
	"database/sql"
	"database/sql/driver"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/hindcast/hindcast/routing"
)

//go:embed macros.sql
var macrosSQL string

//go:embed helpers.sql
var formatHelpersSQL string

// functions is the Go code that a load's SQL calls, and what it noticed in the current table.
// DuckDB calls it from several threads.
type functions struct {
	mu         sync.Mutex
	classifier *routing.Classifier
	verdicts   map[routing.Signal]string
	order      DateOrder
	arrow      arrowFiles
	onTick     func()
	noticed
}

// noticed holds the smallest example of each kind, so that messages do not depend on thread timing.
type noticed struct {
	twoWayDate, twoWayNumber string
	proofs                   map[DateOrder]string
	oddExamples              map[string]string // by field
	pointDecimals            bool              // a number such as 1,234.5 showed that commas group digits
}

func (f *functions) reset(classifier *routing.Classifier, order DateOrder) {
	f.classifier, f.order = classifier, order
	f.verdicts = map[routing.Signal]string{}
	f.noticed = noticed{proofs: map[DateOrder]string{}, oddExamples: map[string]string{}}
}

func smallest(example, text string) string {
	if example == "" {
		return text
	}
	return min(example, text)
}

// maxVerdicts bounds the memo when every message is different, as with request ids in them.
const maxVerdicts = 10_000

// classify returns "class|status|rule". Each distinct signal is classified once. The status
// follows the native log, where a timeout has one only if it was the provider's.
func (f *functions) classify(args []driver.Value) any {
	text := func(i int) string { s, _ := args[i].(string); return s }
	status, _ := args[1].(int32)
	signal := routing.Signal{
		Provider: text(0), Status: int(status), ErrorType: text(2), Message: text(3), FinishReason: text(4), Validation: text(5),
	}
	return f.verdict(signal)
}

func (f *functions) verdict(signal routing.Signal) string {
	if verdict, ok := f.verdicts[signal]; ok {
		return verdict
	}
	v, status := f.classifier.Classify(signal), signal.Status
	if class, named := classNamed(signal.ErrorType); named && v.Rule == routing.Unmatched {
		v = routing.Verdict{Class: class, Rule: "code " + class.String(), Cut: class == routing.Timeout && status == 0}
	}
	if v.Cut {
		status = 0
	} else if v.Class == routing.Timeout && status == 0 {
		status = http.StatusGatewayTimeout
	}
	if len(f.verdicts) == maxVerdicts {
		clear(f.verdicts)
	}
	f.verdicts[signal] = fmt.Sprintf("%s|%d|%s", v.Class, status, v.Rule)
	return f.verdicts[signal]
}

// namesFailure reports whether text in the place of a class, a status or a number says that the call failed.
func (f *functions) namesFailure(text string) bool {
	const longest = 200
	text = text[:min(len(text), longest)]
	if failureStem.MatchString(text) {
		return true
	}
	verdict := f.verdict(routing.Signal{ErrorType: text, Message: text})
	return !strings.HasSuffix(verdict, routing.Unmatched) && !strings.HasPrefix(verdict, routing.Accepted.String())
}

func (f *functions) isPlaceholder(text string) bool {
	const longestWords = 40 // a sentence about an error may be a piece of a prompt
	return placeholder.MatchString(text) || len(text) <= longestWords && strings.Count(text, " ") <= 1 && f.namesFailure(text)
}

// noteOdd keeps an example of an odd cell, and returns its field's entry in the column odd.
func (f *functions) noteOdd(args []driver.Value) any {
	name, _ := args[0].(string)
	text, _ := args[1].(string)
	failed, _ := args[2].(bool)
	// The shortest is the likeliest to be safe to show.
	if example := f.oddExamples[name]; example == "" || text != "" && cmp.Or(len(text)-len(example), strings.Compare(text, example)) < 0 {
		f.oddExamples[name] = text
	}
	if required := name == "latency_ms" || name == "started_at"; failed || !required && placeholder.MatchString(text) {
		return name + " "
	}
	return name + unexcused + " "
}

// textTest and textNumber adapt functions of one text to the driver.
func textTest(test func(string) bool) func([]driver.Value) any {
	return func(args []driver.Value) any {
		text, _ := args[0].(string)
		return test(text)
	}
}

func textNumber[T int | float64](parse func(string) (T, bool)) func([]driver.Value) any {
	return func(args []driver.Value) any {
		text, _ := args[0].(string)
		if value, ok := parse(text); ok {
			return float64(value)
		}
		return nil
	}
}

func (f *functions) parseTime(args []driver.Value) any {
	text, _ := args[0].(string)
	t, ok := parseTime(text, f.order)
	if !ok {
		return nil
	}
	if t.twoWay {
		f.twoWayDate = smallest(f.twoWayDate, text)
	}
	if t.proves != "" {
		f.proofs[t.proves] = smallest(f.proofs[t.proves], text)
	}
	return t.time
}

func (f *functions) parseNumber(args []driver.Value) any {
	text, _ := args[0].(string)
	whole, _ := args[1].(bool)
	value, twoWay, ok := parseNumber(text)
	switch {
	case !ok:
		return nil
	case twoWay && !whole:
		f.twoWayNumber = smallest(f.twoWayNumber, text)
	case twoWay || decimalPointCell.MatchString(text):
		f.pointDecimals = true
	}
	return value
}

func (f *functions) tick([]driver.Value) any {
	if f.onTick != nil {
		f.onTick()
	}
	return false
}

// scalarFunction adapts a method of functions to the driver.
type scalarFunction struct {
	config duckdb.ScalarFuncConfig
	run    duckdb.RowExecutorFn
}

func (s *scalarFunction) Config() duckdb.ScalarFuncConfig { return s.config }

func (s *scalarFunction) Executor() duckdb.ScalarFuncExecutor {
	return duckdb.ScalarFuncExecutor{RowExecutor: s.run}
}

// register makes the functions callable from any connection of conn's database.
func (f *functions) register(conn *sql.Conn) error {
	const text = duckdb.TYPE_VARCHAR
	add := func(name string, run func([]driver.Value) any, result duckdb.Type, args ...duckdb.Type) error {
		s := &scalarFunction{run: func(args []driver.Value) (any, error) {
			f.mu.Lock()
			defer f.mu.Unlock()
			return run(args), nil
		}}
		s.config.ResultTypeInfo, s.config.SpecialNullHandling = typeInfo(result), name == "classify"
		for _, arg := range args {
			s.config.InputTypeInfos = append(s.config.InputTypeInfos, typeInfo(arg))
		}
		return duckdb.RegisterScalarUDF(conn, name, s)
	}
	return errors.Join(
		duckdb.RegisterTableUDF(conn, "read_arrow_file", f.arrow.function()),
		add("classify", f.classify, text, text, duckdb.TYPE_INTEGER, text, text, text, text),
		add("names_failure", textTest(f.namesFailure), duckdb.TYPE_BOOLEAN, text),
		add("is_placeholder", textTest(f.isPlaceholder), duckdb.TYPE_BOOLEAN, text),
		add("is_nested", textTest(nestedValue.MatchString), duckdb.TYPE_BOOLEAN, text),
		add("is_empty", textTest(emptyValue.MatchString), duckdb.TYPE_BOOLEAN, text),
		add("note_odd", f.noteOdd, text, text, text, duckdb.TYPE_BOOLEAN),
		add("parse_status", textNumber(parseStatus), duckdb.TYPE_DOUBLE, text),
		add("parse_millis", textNumber(parseMillis), duckdb.TYPE_DOUBLE, text),
		add("tick", f.tick, duckdb.TYPE_BOOLEAN, duckdb.TYPE_DOUBLE),
		add("parse_time", f.parseTime, duckdb.TYPE_TIMESTAMP, text),
		add("parse_number", f.parseNumber, duckdb.TYPE_DOUBLE, text, duckdb.TYPE_BOOLEAN),
	)
}

// typeInfo describes a primitive type, which cannot fail.
func typeInfo(t duckdb.Type) duckdb.TypeInfo {
	info, err := duckdb.NewTypeInfo(t)
	if err != nil {
		panic(err)
	}
	return info
}
