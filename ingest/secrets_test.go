package ingest

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/mask"
	"github.com/hindcast/hindcast/internal/testkit"
)

const keyFields = "operation_id,attempt_id,session_id,workload,organization,label_team"

// keyLog has a row for each shape of key, with the key in every one of keyFields.
func keyLog(t *testing.T) (path string, keys []string) {
	var lines []string
	for i, prefix := range []string{"sk-proj-", "user_sk-ant-api03-", "hf_", "ghp_", "github_pat_", "AIza", "nvapi-", "eyJhbGciOiJub25lIn0.eyJ"} {
		keys = append(keys, prefix+strings.Repeat("SECRET", 5))
		lines = append(lines, fmt.Sprintf("%s%d,100,xai-grok-4-fast-reasoning", strings.Repeat(keys[i]+",", 6), 1774364645+i))
	}
	return saveCSV(t, keyFields+",started_at,latency_ms,route", lines), keys
}

func TestKeysGetThePseudonymsThatServeGives(t *testing.T) {
	t.Parallel()
	path, keys := keyLog(t)
	s, _ := loaded(t, Options{}, path)
	var want strings.Builder
	for _, key := range keys {
		fmt.Fprintln(&want, mask.ID(key), mask.ID(key), mask.ID(key), mask.Name(key), mask.Field(key), mask.Field(key), "xai-grok-4-fast-reasoning")
	}
	wantRows(t, s, "SELECT "+keyFields+", route FROM log ORDER BY started_at", want.String())
	if strings.Contains(everything(t, s), "SECRET") {
		t.Error("the store has a key")
	}
}

func TestAnUpgradeMasksKeysSoThatAReloadAddsNothing(t *testing.T) {
	t.Parallel()
	path, keys := keyLog(t)
	db := filepath.Join(t.TempDir(), "store.duckdb")
	loadInto(t, db, Options{}, path)
	// Put back what schema 1 stored.
	s, err := Open(t.Context(), db)
	testkit.Check(t, err)
	statements := "DROP TABLE omissions; UPDATE hindcast SET schema_version = 1;"
	for _, key := range keys {
		for name := range strings.SplitSeq(keyFields, ",") {
			statements += fmt.Sprintf("UPDATE parts.part_1 SET %s = %s WHERE %[1]s = %[3]s;", name, Quote(key), Quote(mask.Pseudonym(key)))
		}
	}
	_, err = s.db.ExecContext(t.Context(), statements)
	testkit.Check(t, err)
	testkit.Check(t, s.Close())

	loadInto(t, db, Options{}, path)
	wantStored(t, db, "SELECT count(*), count(*) FILTER (contains(log::VARCHAR, 'SECRET')) FROM log", fmt.Sprint(len(keys), 0))
}
