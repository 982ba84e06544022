package ingest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

func TestJoinedFilesReadAsTheyDoApart(t *testing.T) {
	t.Parallel()
	first := csvCalls(0, 4)
	reordered := func(from, to int) string {
		return "Output Tokens,prompt,route,startedAt,latency_ms,operation_id,status_code\n" +
			callLines("%[4]d,\"a secret,\nroute,latency_ms,started_at\n\"\"\",main,%[2]s,%[3]d,r%[1]d,200", from, to)
	}
	for name, content := range map[string]string{
		"the same header":        first + csvCalls(4, 6) + csvCalls(6, 8),
		"with a BOM and CRLF":    byteOrderMark + first + byteOrderMark + strings.ReplaceAll(csvCalls(4, 8), "\n", "\r\n"),
		"with no line end":       strings.TrimSpace(first) + csvCalls(4, 8),
		"under a title":          "Calls\n" + first + csvCalls(4, 8),
		"other columns":          first + reordered(4, 6) + csvCalls(6, 8),
		"fewer columns, packed":  gzipped(t, reordered(0, 4)+csvCalls(4, 8)),
		"a header inside a cell": reordered(0, 8),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, summary := loaded(t, Options{}, saveTemp(t, "log.csv", content))
			wantCalls(t, s, 8)
			if len(summary.Warnings) > 0 || len(summary.Omissions) > 0 || strings.Contains(everything(t, s), "secret") {
				t.Errorf("the summary is %+v, and the store has\n%s", summary, everything(t, s))
			}
		})
	}
}

func TestBadRowsUnderASecondHeaderKeepTheirLines(t *testing.T) {
	t.Parallel()
	second := "status_code,started_at,latency_ms\n200,1740787200,5\n200,1740787201,5,a,b,c\n200,17\n200,1740787202,5,\n"
	s, _ := loaded(t, Options{}, saveTemp(t, "log.csv", csvCalls(0, 3)+second))
	wantRows(t, s, "SELECT line, trim(cause[:12]) FROM rejects ORDER BY 1", "7 it has more\n8 it has fewer")
	wantRows(t, s, "SELECT count(*) FROM log WHERE outcome = 'accepted'", "5")
}

func TestASecondHeaderThatCannotBeFollowedIsRefused(t *testing.T) {
	t.Parallel()
	s, first := tempStore(t), csvCalls(0, 3)
	for content, want := range map[string]string{
		first + "id,ts,duration,backend,code,tokens\nr,1740787200,5,main,500,1\n":                       "log.csv:5: a second header",
		first + "operation_id,started_at,latency_ms\nr,1740787200,5\n":                                  "log.csv:5: a second header",
		strings.TrimSpace(first) + "route,started_at,latency_ms,operation_id,output_tokens,status_code": "log.csv:4: another header starts in the middle",
		strings.TrimPrefix(first, csvCallsHeader) + first:                                               "rows of data above the header on line 4",
	} {
		_, err := s.Load(t.Context(), []string{saveTemp(t, "log.csv", content)}, Options{})
		wantError(t, err, want)
	}
}

func TestNoCellOfAFileWithoutAHeaderIsShown(t *testing.T) {
	t.Parallel()
	s, mapping := tempStore(t), saveTemp(t, "mapping.yaml", "columns: {latency_ms: took}\nwhere: kind = 1")
	for _, content := range []string{
		"zq1,zq hello,sk-zq,12\nzq2,zq again,sk-zq,14\n",
		"zq hello,zq there\nzq again,zq more\n",
		"zq1;zq;2026-03-01T10:00:00Z;model;error;1.234\nzq2;zq;2026-03-01T10:00:01Z;model;error;1.234\n",
		"zq1,zqchat,timeout\nzq2,zqchat,14\n",
		"Title\n\nzq1\tzq hello\tMar 1 10:00\nzq2\tzq again\tMar 1 10:01\n",
		`{"zq, please tell me who I am?": 1, "zq@example.com": 2}`,
	} {
		path := saveTemp(t, "rows.csv", content)
		testkit.Save(t, filepath.Dir(path), "log.jsonl", jsonCalls(0, 1))
		for _, opts := range []Options{{}, {Map: mapping}, {Checks: []string{path}}} {
			_, err := s.Load(t.Context(), []string{path}[len(opts.Checks):], opts)
			if err == nil || strings.Contains(strings.ReplaceAll(err.Error(), path, ""), "zq") || strings.Contains(err.Error(), "1.234") {
				t.Errorf("%q gave %v", content, err)
			}
		}
		if summary := mustLoad(t, s, Options{}, filepath.Dir(path)); strings.Contains(fmt.Sprint(summary), "zq") {
			t.Errorf("%q in a folder gave %v", content, summary)
		}
	}
}

// driftingCSV has the calls' columns in any order, and some others.
func driftingCSV(random *rand.Rand, from, to int) string {
	names := strings.Split(strings.TrimSpace(csvCallsHeader)+",input_tokens,note", ",")
	cells := []string{"r%[1]d", "%[2]s", "%[3]d", "main", "200", "%[4]d", "%[4]d", "text"}
	var header, row []string
	for _, i := range random.Perm(len(names) - random.IntN(3)) {
		header, row = append(header, names[i]), append(row, cells[i])
	}
	return strings.Join(header, ",") + "\n" + callLines(strings.Join(row, ","), from, to)
}

func TestManyShortFilesLoadInLittleMemory(t *testing.T) {
	t.Parallel()
	const files = 600
	for name, content := range map[string]func(random *rand.Rand, i int) string{
		"CSV that drifts":   func(random *rand.Rand, i int) string { return driftingCSV(random, 2*i, 2*i+2) },
		"packed JSON Lines": func(_ *rand.Rand, i int) string { return gzipped(t, jsonCalls(2*i, 2*i+2)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, random, s := t.TempDir(), rand.New(rand.NewPCG(1, 2)), tempStore(t)
			for i := range files {
				testkit.Save(t, dir, fmt.Sprintf("%03d.log", i), content(random, i))
			}
			testkit.Must(s.db.Exec("SET threads = 2; SET memory_limit = '200MB'; SET max_temp_directory_size = '0B'"))
			if summary := mustLoad(t, s, Options{}, dir); len(summary.Sources) != 1 {
				t.Errorf("they were read as %d sources", len(summary.Sources))
			}
			wantCalls(t, s, 2*files)
			wantRows(t, s, `SELECT count(*), count(*) FILTER (first // 2 = last // 2) FROM
				(SELECT min(output_tokens) AS first, max(output_tokens) AS last FROM parts.part_1 GROUP BY file)`, fmt.Sprint(files, files))
		})
	}
}

func TestABadRowAmongDriftingFilesHasItsPlace(t *testing.T) {
	t.Parallel()
	dir, random := t.TempDir(), rand.New(rand.NewPCG(3, 4))
	for i := range 30 {
		testkit.Save(t, dir, fmt.Sprintf("%02d.csv", i), driftingCSV(random, 2*i, 2*i+2)+map[int]string{4: "a,b\n", 17: "\nc\n"}[i])
	}
	s, _ := loaded(t, Options{}, dir)
	wantCalls(t, s, 60)
	wantRows(t, s, "SELECT parse_filename(file), line FROM rejects ORDER BY 1", "04.csv 4\n17.csv 5")
	wantRows(t, s, "SELECT count(input_tokens) BETWEEN 20 AND 58, bool_and(input_tokens = output_tokens) FROM log", "true true")
}

func TestColumnarFilesWhoseColumnsDiffer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for i := range 3 {
		part, _ := loaded(t, Options{}, saveTemp(t, "log.csv", csvCalls(4*i, 4*i+2)))
		testkit.Must(part.Export(t.Context(), filepath.Join(dir, fmt.Sprint(i, ".arrow"))))
		calls := saveTemp(t, "log.csv", csvCalls(4*i+2, 4*i+4))
		testkit.Must(part.db.Exec(fmt.Sprintf("COPY (SELECT %s FROM %s) TO %s",
			[]string{"*", "7 AS input_tokens, *", "*"}[i], Quote(calls), Quote(filepath.Join(dir, fmt.Sprint(i, ".parquet"))))))
	}
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "cut.parquet"), []byte("PAR1"), 0o600))
	s, summary := loaded(t, Options{}, dir)
	wantCalls(t, s, 12)
	wantOmissions(t, s, "cut.parquet 0")
	wantRows(t, s, "SELECT sum(input_tokens) FROM log", "14")
	if len(summary.Sources) != 2 {
		t.Errorf("they were read as %d sources", len(summary.Sources))
	}
}
