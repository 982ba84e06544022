package ingest

import (
	"database/sql"
	"database/sql/driver"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/hindcast/hindcast/routing"
)

//go:embed macros.sql
var macrosSQL string

//go:embed formats/helpers.sql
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
	pointDecimals            bool // a number such as 1,234.5 showed that commas group digits
}

func (f *functions) reset(classifier *routing.Classifier, order DateOrder) {
	f.classifier, f.order = classifier, order
	f.verdicts = map[routing.Signal]string{}
	f.noticed = noticed{proofs: map[DateOrder]string{}}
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
	if verdict, ok := f.verdicts[signal]; ok {
		return verdict
	}
	v := f.classifier.Classify(signal)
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
