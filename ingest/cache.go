package ingest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/internal/warning"
)

// input_tokens includes the tokens read from and written to the cache, but some providers count them apart, and one
// log may have both kinds. A count that is too small to hold them shows which, for each model.

const (
	provingShare = 0.05 // of a model's rows with a cache: if their input is too small for it, the input leaves it out
	strayShare   = 0.01 // so few are odd cells
	// An input that is never less than its cache, and is at times nearly all cache, includes it.
	nearlyAllCache = 0.8
)

// cacheUse sums up one model's rows that used the cache.
type cacheUse struct {
	model         uint64
	reads, writes int64
	// readsOver counts the rows that read more than their input, and sumsOver those that read and wrote more.
	readsOver, sumsOver int64
	rows, near          int64
}

const cacheUseSQL = `
	SELECT model, count(*) FILTER (read > 0), count(*) FILTER (written > 0), count(*) FILTER (read > input),
		count(*) FILTER (read + written > input), count(*), count(*) FILTER (read + written BETWEEN %g * input AND input)
	FROM (SELECT %s AS model, input_tokens AS input, %s AS read, %s AS written FROM %s WHERE problem IS NULL)
	WHERE read + written > 0 AND input IS NOT NULL GROUP BY model`

func proves(over, rows int64) bool { return over > 0 && float64(over) >= provingShare*float64(rows) }

func (u cacheUse) leavesOutReads() bool { return proves(u.readsOver, u.reads) }

// leavesOutWrites holds alone for older LiteLLM, which added only the reads in.
func (u cacheUse) leavesOutWrites() bool {
	return u.writes > 0 && proves(u.sumsOver-u.readsOver, u.writes)
}

func (u cacheUse) isMixed() bool {
	return u.sumsOver > 1 && float64(u.sumsOver) > strayShare*float64(u.rows)
}

func (u cacheUse) includesCache() bool { return u.rows >= minRowsToRefuse && u.near > 0 }

// settleCache adds the cache to the input of the new part p where the rows show that it was left out, and refuses src if they leave that open.
func (l *loader) settleCache(ctx context.Context, src *source, p part) error {
	if !p.has("input_tokens") || !p.has("cached_input_tokens") && !p.has("cache_write_tokens") {
		return nil
	}
	model := fmt.Sprintf("hash(%s, coalesce(%s, %s))", p.field("provider"), p.field("model"), p.field("route"))
	read, written := "coalesce("+p.field("cached_input_tokens")+", 0)::BIGINT", "coalesce("+p.field("cache_write_tokens")+", 0)::BIGINT"
	var u, rest cacheUse
	var withoutBoth, withoutWrites, unshown []uint64
	var mixed bool
	query := fmt.Sprintf(cacheUseSQL, nearlyAllCache, model, read, written, p.table())
	err := eachRow(ctx, l.conn, query, []any{&u.model, &u.reads, &u.writes, &u.readsOver, &u.sumsOver, &u.rows, &u.near}, func() {
		switch {
		case u.leavesOutReads():
			withoutBoth = append(withoutBoth, u.model)
		case u.leavesOutWrites():
			withoutWrites = append(withoutWrites, u.model)
		default:
			mixed = mixed || u.isMixed()
			rest.rows, rest.near, rest.sumsOver = rest.rows+u.rows, rest.near+u.near, rest.sumsOver+u.sumsOver
			if !u.includesCache() {
				unshown = append(unshown, u.model)
			}
		}
	})
	if err != nil {
		return err
	}
	columns, apart := src.cacheColumns()
	switch {
	case slices.ContainsFunc(columns, l.mapping.mentions) || len(columns) == 0: // the mapping has said what they are
	case mixed:
		return cacheDoubt(columns, fmt.Sprintf("they are more than the input on only %d of %d rows", rest.sumsOver, rest.rows))
	case apart && len(withoutBoth) > 0:
		withoutBoth = append(withoutBoth, unshown...)
	case apart && len(withoutWrites) == 0 && rest.rows > 0 && !rest.includesCache():
		return cacheDoubt(columns, "providers count them apart, gateways add them in, and no row shows which")
	}
	if len(withoutBoth)+len(withoutWrites) == 0 {
		return nil
	}
	isOf := func(models []uint64) string {
		return fmt.Sprintf("list_contains(%s::UBIGINT[], %s)", intList(models), model)
	}
	missing := fmt.Sprintf("CASE WHEN %s THEN %s + %s WHEN %s THEN %[3]s END", isOf(withoutBoth), read, written, isOf(withoutWrites))
	rows, err := l.count(ctx, fmt.Sprintf("UPDATE %s SET input_tokens = least(input_tokens + %s, %.0f) WHERE input_tokens IS NOT NULL AND %[2]s > 0",
		p.table(), missing, maxCount))
	l.warnf(warning.Note, "%s: input_tokens is often less than the cache's tokens, so it leaves them out; they were added to it on %d rows", src.name(), rows)
	return err
}

// cacheColumns returns the columns of the cache's reads and writes, and whether they have only the names of those who count it apart.
func (t *table) cacheColumns() (columns []string, apart bool) {
	const reads, writes = "cached_input_tokens", "cache_write_tokens"
	foreign, within := t.present(apartNames[reads], apartNames[writes]), t.present([]string{reads}, cacheNames[reads])
	for _, name := range slices.Concat(within, foreign, t.present([]string{writes}, cacheNames[writes])) {
		c, _ := t.find(name)
		columns = append(columns, c.name)
	}
	return columns, len(foreign) > 0 && len(within) == 0
}

func cacheDoubt(columns []string, reason string) error {
	sum := "input_tokens"
	for _, name := range columns {
		sum += " + coalesce(" + Ident(name) + "::DOUBLE, 0)"
	}
	field := "cached_input_tokens"
	if slices.ContainsFunc(append(apartNames["cache_write_tokens"], "cache_write_tokens"), func(name string) bool { return fold(name) == fold(columns[0]) }) {
		field = "cache_write_tokens"
	}
	return fmt.Errorf("it is not clear whether input_tokens includes %s: %s. Nothing was loaded; say which in a mapping (--map)\n"+
		"If it does:\n  columns: {%s: %s}\nIf it does not:\n  expressions: {input_tokens: %s}",
		strings.Join(columns, " and "), reason, field, yamlText(columns[0]), yamlText(sum))
}
