package ingest

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

// The statements go straight to the connection, as if the mapping's own check had let them through.
func TestTheConnectionThatRunsAMappingIsSealed(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	dir, s := t.TempDir(), tempStore(t)
	input, other := testkit.Save(t, dir, "log.json", jsonCalls(0, 2)), testkit.Save(t, dir, "other.csv", csvCalls(0, 1))
	written := Quote(filepath.Join(dir, "written"))
	conn := testkit.Must(s.db.Conn(t.Context()))
	defer conn.Close()
	l := &loader{conn: conn, udfs: &functions{}}
	testkit.Check(t, l.sealed(t.Context(), s, []file{{path: input}}, func() error {
		testkit.Check(t, l.exec(t.Context(), "FROM read_json("+Quote(input)+")"))
		for statement, want := range map[string]string{
			"COPY (SELECT 1) TO " + written:                               "Permission",
			"ATTACH " + written:                                           "Permission",
			"FROM read_csv(" + Quote(other) + ")":                         "Permission",
			"FROM read_csv(" + Quote(server.URL+"/a.csv") + ")":           "Permission",
			"INSTALL httpfs FROM " + Quote(server.URL):                    "Permission",
			"LOAD " + Quote(filepath.Join(dir, "a.duckdb_extension")):     "Permission",
			"SET enable_external_access = true":                           "locked",
			"SET allowed_directories = [" + Quote(dir) + "]":              "locked",
			"SET autoload_known_extensions = true":                        "locked",
			"COPY (SELECT 1) TO " + Quote(s.scratch.dir+"/../../escaped"): "Permission",
		} {
			wantError(t, l.exec(t.Context(), statement), want)
		}
		// An input may be read, and so DuckDB would let it be written.
		for query, want := range map[string]string{
			"SELECT TRY((1)); COPY (SELECT 1) TO " + Quote(input) + "; SELECT ((1))": "never a statement",
			"SELECT 1; SELECT 2": "never a statement",
			"SELECT (FROM system.main.Enable_Profiling(format = 'json', save_location = " + Quote(input) + "))": "table function",
			"FROM query('SELECT 1')": "table function",
		} {
			wantError(t, eachRow(t.Context(), readingOnly{l}, query, nil, func() {}), want)
		}
		return nil
	}))
	if entries := testkit.Must(os.ReadDir(dir)); requests.Load() > 0 || len(entries) != 2 || string(testkit.Must(os.ReadFile(input))) != jsonCalls(0, 2) {
		t.Errorf("%d requests were made, and the folder has %v", requests.Load(), entries)
	}
}

func TestAStoreWorksOnAfterAMappedLoad(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	mapped := Options{
		Map:    testkit.Save(t, dir, "mapping.yaml", "expressions: {route: lower(route)}"),
		Checks: []string{testkit.Save(t, dir, "evals.csv", byteOrderMark+"operation_id,validation\nr0,failed\n")},
	}
	kept := testkit.Must(Open(t.Context(), filepath.Join(dir, "store.duckdb")))
	defer func() { testkit.Check(t, kept.Close()) }()
	for _, s := range []*Store{tempStore(t), kept} {
		mapped.Stdin = strings.NewReader(csvCalls(4, 6))
		mustLoad(t, s, Options{}, saveTemp(t, "a.csv", csvCalls(0, 2)))
		mustLoad(t, s, mapped, saveTemp(t, "b [1].csv", strings.ReplaceAll(csvCalls(2, 4), "main", "MAIN")), "-")
		_, err := s.Load(t.Context(), []string{saveTemp(t, "bad.csv", "latency_ms,when\n5,6\n")}, Options{Map: mapped.Map})
		wantError(t, err, "route")
		mustLoad(t, s, Options{}, saveTemp(t, "c.csv", csvCalls(6, 8)))
		testkit.Must(s.db.Exec("SET memory_limit = '1GB'"))
		export := filepath.Join(t.TempDir(), "out.parquet")
		testkit.Must(s.Export(t.Context(), export))
		again, _ := loaded(t, Options{}, export)
		wantCalls(t, again, 8)
		wantRows(t, again, "SELECT operation_id FROM log WHERE outcome = 'validation'", "r0")
	}
}
