package servers

import (
	"bufio"
	_ "embed"
	"os"
	"strings"
)

// Prompt begins all that callers and models wrote in the gateways' tables, so that a test can search for it.
const Prompt = "PLANTED"

// SpendLogsSQL makes LiteLLM's table, with the calls of the table that [Postgres.LoadAttempts] made.
//
//go:embed postgres_spend.sql
var SpendLogsSQL string

// BifrostSQL is like [SpendLogsSQL], for Bifrost's table.
//
//go:embed postgres_bifrost.sql
var BifrostSQL string

// LoadAttempts copies a synthetic world's CSV log into a table named attempts, whose columns have types.
func (p *Postgres) LoadAttempts(database, path string) error {
	log, err := os.Open(path)
	if err != nil {
		return err
	}
	defer log.Close()
	rows := bufio.NewReader(log)
	header, err := rows.ReadString('\n')
	if err != nil {
		return err
	}
	columns := strings.Split(strings.TrimSpace(header), ",")
	for i, name := range columns {
		switch name[strings.LastIndex(name, "_")+1:] {
		case "at":
			columns[i] += " timestamptz"
		case "ms", "usd":
			columns[i] += " double precision"
		case "attempt", "code", "tokens":
			columns[i] += " integer"
		default:
			columns[i] += " text"
		}
	}
	if err := p.Exec(database, "CREATE TABLE attempts ("+strings.Join(columns, ", ")+"); CREATE INDEX ON attempts (started_at)"); err != nil {
		return err
	}
	return p.CopyFrom(database, "COPY attempts FROM STDIN (FORMAT csv)", rows)
}
