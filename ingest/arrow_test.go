package ingest

import (
	"bytes"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hindcast/hindcast/internal/testkit"
)

func TestArrowStreamWithTheTypesThatDataFramesWrite(t *testing.T) {
	t.Parallel()
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "operation_id", Type: arrow.BinaryTypes.LargeString},
		{Name: "started_at", Type: &arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: "Europe/Helsinki"}},
		{Name: "latency_ms", Type: arrow.PrimitiveTypes.Float32},
		{Name: "route", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}},
		{Name: "status_code", Type: arrow.PrimitiveTypes.Uint16},
		{Name: "input_tokens", Type: arrow.PrimitiveTypes.Float64, Nullable: true},
		{Name: "cost_usd", Type: &arrow.Decimal128Type{Precision: 12, Scale: 6}, Nullable: true},
	}, nil)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[
		{"operation_id": "a", "started_at": "2026-03-24T15:04:05.25Z", "latency_ms": 1250.5, "route": "main", "status_code": 503},
		{"operation_id": "a", "started_at": "2026-03-24T15:04:07Z", "latency_ms": 300, "route": "backup", "status_code": 200, "input_tokens": 1200, "cost_usd": "0.0025"},
		{"operation_id": "b", "started_at": "2026-03-24T15:05:00Z", "latency_ms": 80.25, "route": "main", "status_code": 200, "input_tokens": 7, "cost_usd": "0"}]`))
	testkit.Check(t, err)
	var stream bytes.Buffer
	w := ipc.NewWriter(&stream, ipc.WithSchema(schema), ipc.WithLZ4())
	for _, span := range [][2]int64{{0, 1}, {1, 1}, {1, 3}} {
		testkit.Check(t, w.Write(batch.NewSlice(span[0], span[1])))
	}
	testkit.Check(t, w.Close())

	s, _ := loaded(t, Options{Stdin: bytes.NewReader(stream.Bytes())}, "-")
	wantRows(t, s, cleanQuery, cleanRows)
	_, err = s.Load(t.Context(), []string{saveTemp(t, "cut.arrows", stream.String()[:stream.Len()-40])}, Options{})
	wantError(t, err, "cut.arrows: ")
}
