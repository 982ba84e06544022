package ingest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/hindcast/hindcast/internal/testkit"
)

func TestRequestsAreReadWholeHoweverManyBatchesItTakes(t *testing.T) {
	const requests = 500
	log := []byte("operation_id,started_at,latency_ms,route,outcome\n")
	for i := range requests {
		log = fmt.Appendf(log, "r%d,%d,100,main,overload\nr%[1]d,%[2]d.5,%[1]d,backup,accepted\n", i, 1772323200+i)
	}
	store := testkit.Must(OpenTemp(t.Context()))
	defer store.Close()
	testkit.Must(store.Load(t.Context(), []string{testkit.Save(t, t.TempDir(), "log.csv", string(log))}, Options{}))
	census := testkit.Must(store.Census(t.Context(), nil, time.Time{}, time.Time{}))
	read := func() (seen []string) {
		testkit.Check(t, store.EachRequest(t.Context(), census, func(key uint64, rows []Row) error {
			if len(rows) != 2 || rows[0].ShapeIndex == rows[1].ShapeIndex {
				return fmt.Errorf("a request has the rows %+v", rows)
			}
			seen = append(seen, fmt.Sprint(key, rows[0].LatencyMS+rows[1].LatencyMS))
			return nil
		}))
		return seen
	}
	whole := read()
	defer func(rows int64) { readBatchRows = rows }(readBatchRows)
	readBatchRows = 100
	if batched := read(); len(whole) != requests || !slices.Equal(batched, whole) {
		t.Errorf("read %d requests at once, and %d others in batches", len(whole), len(batched))
	}
}
