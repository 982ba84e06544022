package ingest

import (
	"encoding/json"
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

// arrowFiles is the table function read_arrow_file(paths), for a JSON list of files that have one schema.
// DuckDB reads Arrow itself only through an extension that it would have to download.
type arrowFiles struct {
	mu    sync.Mutex
	scans []*arrowScan // DuckDB does not say when a scan ends, so the load closes them
}

// arrowOrigin are the last columns of a scan, which DuckDB's own readers offer too.
var arrowOrigin = []duckdb.ColumnInfo{{Name: "file_index", T: typeInfo(duckdb.TYPE_BIGINT)}, {Name: "filename", T: typeInfo(duckdb.TYPE_VARCHAR)}}

func arrowReader(files []file) string {
	var paths []string
	for _, f := range files {
		paths = append(paths, f.path)
	}
	list, _ := json.Marshal(paths) // strings cannot fail
	return "read_arrow_file(" + Quote(string(list)) + ")"
}

func (a *arrowFiles) function() duckdb.RowTableFunction {
	return duckdb.RowTableFunction{
		Config: duckdb.TableFunctionConfig{Arguments: []duckdb.TypeInfo{typeInfo(duckdb.TYPE_VARCHAR)}},
		BindArguments: func(_ map[string]any, args ...any) (_ duckdb.RowTableSource, err error) {
			defer asCorrupt(&err)
			s := &arrowScan{}
			if json.Unmarshal(fmt.Append(nil, args[0]), &s.paths) != nil || len(s.paths) == 0 {
				return nil, errors.New("read_arrow_file takes a list of paths")
			}
			a.mu.Lock()
			defer a.mu.Unlock()
			a.scans = append(a.scans, s)
			return s, s.open(0)
		},
	}
}

func (a *arrowFiles) close() {
	for _, s := range a.scans {
		_ = s.file.Close() // only read
	}
	a.scans = nil
}

// asCorrupt turns the Arrow library's panic on a damaged file into an error. A panic could not unwind through DuckDB.
func asCorrupt(err *error) {
	if recover() != nil {
		*err = errors.New("the Arrow file is damaged")
	}
}

// arrowScan hands DuckDB the rows of its files. Only the columns that the query uses are copied.
type arrowScan struct {
	paths  []string
	index  int
	file   *os.File
	reader interface {
		Schema() *arrow.Schema
		Read() (arrow.RecordBatch, error)
	}
	columns []arrow.Array
	row     int
}

// open goes on to the file of the given index.
func (s *arrowScan) open(index int) (err error) {
	_ = s.file.Close() // only read, if there is one
	if s.file, err = os.Open(s.paths[index]); err != nil {
		return err
	}
	magic := make([]byte, len(arrowFileMagic))
	if _, err := s.file.ReadAt(magic, 0); err != nil {
		return err
	}
	if s.index = index; string(magic) == arrowFileMagic {
		s.reader, err = ipc.NewFileReader(s.file)
	} else {
		s.reader, err = ipc.NewReader(s.file)
	}
	return err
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
	return append(infos, arrowOrigin...)
}

func (s *arrowScan) FillRow(row duckdb.Row) (_ bool, err error) {
	defer asCorrupt(&err)
	for len(s.columns) == 0 || s.row == s.columns[0].Len() {
		s.columns = nil // reading frees them, and DuckDB asks again after the last row
		batch, err := s.reader.Read()
		switch {
		case err == nil:
			s.columns, s.row = batch.Columns(), 0
		case !errors.Is(err, io.EOF):
			return false, err
		case s.index+1 == len(s.paths):
			return false, nil
		default:
			if err := s.open(s.index + 1); err != nil {
				return false, err
			}
		}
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
	return true, errors.Join(duckdb.SetRowValue(row, len(s.columns), int64(s.index)), duckdb.SetRowValue(row, len(s.columns)+1, s.paths[s.index]))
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
