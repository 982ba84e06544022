package ingest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/duckdb/duckdb-go/v2"
)

// How the two forms of Arrow IPC begin.
const (
	arrowFileMagic   = "ARROW1"
	arrowStreamMagic = "\xff\xff\xff\xff"
)

// arrowFiles is the table function read_arrow_file(path). DuckDB reads Arrow
// itself only through an extension that it would have to download.
type arrowFiles struct {
	mu   sync.Mutex
	open []*os.File // DuckDB does not say when a scan ends, so the load closes them
}

func (a *arrowFiles) function() duckdb.RowTableFunction {
	return duckdb.RowTableFunction{
		Config: duckdb.TableFunctionConfig{Arguments: []duckdb.TypeInfo{typeInfo(duckdb.TYPE_VARCHAR)}},
		BindArguments: func(_ map[string]any, args ...any) (_ duckdb.RowTableSource, err error) {
			defer asCorrupt(&err)
			f, err := os.Open(fmt.Sprint(args[0]))
			if err != nil {
				return nil, err
			}
			a.mu.Lock()
			defer a.mu.Unlock()
			a.open = append(a.open, f)
			return newArrowScan(f)
		},
	}
}

func (a *arrowFiles) close() {
	for _, f := range a.open {
		_ = f.Close() // only read
	}
	a.open = nil
}

// asCorrupt turns the Arrow library's panic on a damaged file into an error. A panic could not unwind through DuckDB.
func asCorrupt(err *error) {
	if recover() != nil {
		*err = errors.New("the Arrow file is damaged")
	}
}

// arrowScan hands DuckDB the rows of one file. Only the columns that the query uses are copied.
type arrowScan struct {
	reader interface {
		Schema() *arrow.Schema
		Read() (arrow.RecordBatch, error)
	}
	columns []arrow.Array
	row     int
}

func newArrowScan(f *os.File) (*arrowScan, error) {
	magic := make([]byte, len(arrowFileMagic))
	if _, err := f.ReadAt(magic, 0); err != nil {
		return nil, err
	}
	s := &arrowScan{}
	var err error
	if string(magic) == arrowFileMagic {
		s.reader, err = ipc.NewFileReader(f)
	} else {
		s.reader, err = ipc.NewReader(f)
	}
	return s, err
}

func (s *arrowScan) Init() {}

func (s *arrowScan) Cardinality() *duckdb.CardinalityInfo { return nil }

func (s *arrowScan) ColumnInfos() []duckdb.ColumnInfo {
	var infos []duckdb.ColumnInfo
	for _, f := range s.reader.Schema().Fields() {
		t := duckdb.TYPE_VARCHAR
		switch f.Type.ID() {
		case arrow.INT32, arrow.INT64:
			t = duckdb.TYPE_BIGINT
		case arrow.FLOAT64:
			t = duckdb.TYPE_DOUBLE
		case arrow.TIMESTAMP:
			t = duckdb.TYPE_TIMESTAMP
		}
		infos = append(infos, duckdb.ColumnInfo{Name: f.Name, T: typeInfo(t)})
	}
	return infos
}

func (s *arrowScan) FillRow(row duckdb.Row) (_ bool, err error) {
	defer asCorrupt(&err)
	for len(s.columns) == 0 || s.row == s.columns[0].Len() {
		s.columns = nil // reading frees them, and DuckDB asks again after the last row
		batch, err := s.reader.Read()
		if errors.Is(err, io.EOF) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		s.columns, s.row = batch.Columns(), 0
	}
	for i, values := range s.columns {
		if !row.IsProjected(i) {
			continue
		}
		if err := setArrowValue(row, i, values, s.row); err != nil {
			return false, err
		}
	}
	s.row++
	return true, nil
}

func setArrowValue(row duckdb.Row, column int, values arrow.Array, i int) error {
	if values.IsNull(i) {
		return row.SetRowValue(column, nil)
	}
	switch values := values.(type) {
	case *array.Int32:
		return duckdb.SetRowValue(row, column, int64(values.Value(i)))
	case *array.Int64:
		return duckdb.SetRowValue(row, column, values.Value(i))
	case *array.Float64:
		return duckdb.SetRowValue(row, column, values.Value(i))
	case *array.Timestamp:
		return duckdb.SetRowValue(row, column, values.Value(i).ToTime(values.DataType().(*arrow.TimestampType).Unit))
	}
	return duckdb.SetRowValue(row, column, strings.ToValidUTF8(values.ValueStr(i), "?"))
}
