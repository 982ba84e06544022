package ingest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/internal/mask"
)

// secretMacrosSQL gives the patterns of package mask to the macros that mask.
var secretMacrosSQL = fmt.Sprintf(`
	CREATE OR REPLACE TEMP MACRO is_personal(x) AS regexp_matches(x, %s);
	CREATE OR REPLACE TEMP MACRO has_key(x) AS %s;
	CREATE OR REPLACE TEMP MACRO has_sure_key(x) AS %s;`, Quote(mask.Personal), hasKeySQL("x", mask.Key), hasKeySQL("x", mask.SureKey))

func hasKeySQL(text, pattern string) string {
	return fmt.Sprintf("CASE WHEN strlen(%s) >= %d THEN regexp_matches(%[1]s, %[3]s) END", text, mask.ShortestKey, Quote(pattern))
}

// maskStoredKeysSQL masks the keys that a store of schema 1 holds as they were logged.
// Otherwise its rows would differ from those of the same file loaded again, and count twice.
func (s *Store) maskStoredKeysSQL(ctx context.Context) (string, error) {
	const query = `SELECT schema_name || '.' || table_name, column_name FROM duckdb_columns()
		WHERE database_name = 'store' AND data_type = 'VARCHAR' AND (schema_name = 'parts' OR table_name = 'checks')`
	var updates strings.Builder
	var table, name string
	err := eachRow(ctx, s.db, query, []any{&table, &name}, func() {
		pattern := mask.Key
		if slices.Contains(policyNames, name) {
			pattern = mask.SureKey
		}
		fmt.Fprintf(&updates, "UPDATE %s SET %s = 'masked-' || left(sha256(%[2]s), 16) WHERE %s;", table, Ident(name), hasKeySQL(Ident(name), pattern))
	})
	return updates.String(), err
}
