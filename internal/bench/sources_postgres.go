package main

import (
	"errors"
	"os/exec"
	"path/filepath"

	"github.com/hindcast/hindcast/internal/servers"
)

func init() { registerSource("postgres", benchPostgres, "initdb") }

// postgresTables has, for each table, the columns that hindcast reads. psql copies no others, and so no prompts.
var postgresTables = []struct{ name, columns string }{
	{"attempts", "*"},
	{"LiteLLM_SpendLogs", `request_id, call_type, "startTime", "endTime", "completionStartTime", status, model, model_group, model_id,
		custom_llm_provider, cache_hit, prompt_tokens, completion_tokens, spend, metadata, organization_id, team_id, session_id, end_user, api_base`},
	{"logs", `id, parent_request_id, "timestamp", provider, model, fallback_index, number_of_retries, latency, cost, token_usage,
		status, stream, error_details, cache_debug, object_type, params`},
}

func benchPostgres(b *bench) (err error) {
	l, err := b.log("brownouts", b.sizes(1_000_000)[0])
	if err != nil {
		return err
	}
	if _, err := b.hindcast("--version"); err != nil { // this builds it
		return err
	}
	pg, err := servers.StartPostgres()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pg.Stop()) }()
	if err := pg.LoadAttempts("postgres", l.csv()); err != nil {
		return err
	}
	for _, statements := range []string{servers.SpendLogsSQL, servers.BifrostSQL, "VACUUM ANALYZE", "CHECKPOINT"} {
		if err := pg.Exec("postgres", statements); err != nil {
			return err
		}
	}
	rows := [][]string{{count(l.requests) + " requests in Postgres", `psql \copy | hindcast`, "hindcast", "ratio", "memory"}}
	db, url := filepath.Join(b.dir, "postgres.duckdb"), pg.URL("postgres")
	for _, table := range postgresTables {
		runs, err := fastest(db,
			func() (usage, error) {
				return measure(exec.Command("sh", "-c", `"$0" -X "$1" -c "$2" | "$3" ingest - --db "$4"`,
					filepath.Join(pg.Bin, "psql"), url, `\copy (SELECT `+table.columns+` FROM "`+table.name+`") TO STDOUT CSV HEADER`, b.binary, db))
			},
			func() (usage, error) { return b.hindcast("ingest", url+"?table="+table.name, "--db", db) })
		if err != nil {
			return err
		}
		piped, ours := runs[0], runs[1]
		rows = append(rows, []string{table.name, piped.seconds(), ours.seconds(), ratio(ours.wall.Seconds(), piped.wall.Seconds()), ours.memory()})
	}
	b.table(rows...)
	return nil
}
