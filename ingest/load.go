package ingest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/internal/yamlfile"
	"github.com/hindcast/hindcast/routing"
)

// loader is the state of one load, which is one transaction on one connection.
type loader struct {
	conn       *sql.Conn
	opts       Options
	spool      *spool
	storePath  string
	throwAway  bool // the store is gone after this command
	udfs       *functions
	classifier *routing.Classifier
	forced     *format  // from --from or --map
	mapping    *mapping // from --map
	sideFiles  []probed
	parts      []part
	spans      []span
	inputs     []string
	skipped    []omission         // files that were passed over and may hold calls
	readings   map[uint64]reading // by mark, the fullest so far
	hasFaults  bool               // one of the archives has
	fetched    fetched
	role       role       // of the inputs that are being listed
	armPlaces  []armPlace // see [loader.searchArms]
	summary    Summary
}

// Load adds the logs at paths to the store: files, folders, globs, URLs, or "-" for [Options.Stdin].
// It adds all of them or nothing, and rows that the store already has are not added again.
func (s *Store) Load(ctx context.Context, paths []string, opts Options) (Summary, error) {
	if s.readOnly {
		return Summary{}, fmt.Errorf("%s is open for reading only", s.path)
	}
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return Summary{}, err
	}
	defer conn.Close()
	if s.udfs == nil {
		s.udfs = &functions{}
		if err := s.udfs.register(conn); err != nil {
			return Summary{}, err
		}
	}
	l := &loader{conn: conn, opts: opts, udfs: s.udfs, storePath: s.path, throwAway: s.path == "", spool: &spool{}, readings: map[uint64]reading{}}
	if l.spool.dir, err = os.MkdirTemp(s.scratch.dir, "load-"); err != nil {
		return Summary{}, err
	}
	defer l.spool.remove() //nolint:errcheck // Close removes the whole scratch folder, and reports it
	defer s.udfs.arrow.close()

	if err = l.run(ctx, s, paths); ctx.Err() != nil && err != nil {
		return Summary{}, ctx.Err()
	} else if err != nil {
		return Summary{}, err
	}
	s.empty, s.inputs, s.armPlaces = false, append(s.inputs, l.inputs...), l.armPlaces
	return l.summary, nil
}

func (l *loader) run(ctx context.Context, s *Store, paths []string) error {
	if err := l.readOptions(ctx); err != nil {
		return err
	}
	sources, err := l.findSources(ctx, paths)
	if err != nil {
		return err
	}
	var textSize int64
	for _, src := range sources {
		textSize += src.textSize()
		l.hasFaults = l.hasFaults || slices.ContainsFunc(src.files, func(f file) bool { return f.fault != "" })
	}
	if !s.empty {
		if l.parts, err = listParts(ctx, l.conn); err != nil {
			return err
		}
	}
	if err := s.makeRoom(ctx, l.conn, textSize); err != nil {
		return err
	}
	if err := l.spareMemory(ctx, s); err != nil {
		return err
	}
	if !l.mapping.hasSQL() {
		return l.transact(ctx, sources)
	}
	var inputs []file
	for _, r := range l.sideFiles {
		inputs = append(inputs, r.files...)
	}
	for _, src := range sources {
		inputs = append(inputs, src.files...)
	}
	return l.sealed(ctx, s, inputs, func() error { return l.transact(ctx, sources) })
}

// transact adds all of the sources, or nothing.
func (l *loader) transact(ctx context.Context, sources []*source) error {
	macros := secretMacrosSQL + macrosSQL
	if slices.ContainsFunc(sources, func(src *source) bool { return src.format.build == nil }) {
		macros += formatHelpersSQL
	}
	for _, f := range formats {
		if slices.ContainsFunc(sources, func(src *source) bool { return src.format == f }) {
			macros += f.macros
		}
	}
	if err := l.exec(ctx, macros+"BEGIN"); err != nil {
		return err
	}
	if err := l.addAll(ctx, sources); err != nil {
		return errors.Join(err, l.exec(context.WithoutCancel(ctx), "ROLLBACK"))
	}
	if err := l.exec(context.WithoutCancel(ctx), "COMMIT"); err != nil {
		return fmt.Errorf("save the store: %w", readable(err))
	}
	return nil
}

func (l *loader) readOptions(ctx context.Context) (err error) {
	if order := l.opts.DateOrder; order != "" && order != DayFirst && order != MonthFirst {
		return fmt.Errorf("unknown date order %q; use %s or %s", order, DayFirst, MonthFirst)
	}
	if l.opts.Rules != "" {
		data, err := yamlfile.Read(l.opts.Rules)
		if err != nil {
			return err
		}
		if l.classifier, err = routing.ParseRules(l.opts.Rules, data); err != nil {
			return err
		}
	}
	switch {
	case l.opts.From != "" && l.opts.Map != "":
		return errors.New("--from and --map each say how to read the log; give one")
	case l.opts.From != "":
		l.forced, err = formatNamed(l.opts.From)
	case l.opts.Map != "":
		if l.mapping, err = loadMapping(l.opts.Map); err == nil {
			l.forced = l.mapping.format(ctx, readingOnly{l})
		}
	}
	return err
}

func (l *loader) addAll(ctx context.Context, sources []*source) error {
	meter := newMeter(l.opts.Progress, sources)
	for _, src := range sources {
		l.udfs.onTick = meter.ticker(src.table)
		if err := l.add(ctx, src); err != nil {
			return src.blameDamage(naming(src.name(), err))
		}
		meter.finish(src.table)
	}
	l.udfs.onTick = nil
	l.warnRejected()
	if err := l.warnPartial(ctx, sources); err != nil {
		return readable(err)
	}
	if err := l.recordSkipped(ctx); err != nil {
		return err
	}
	if err := l.recordFetched(ctx); err != nil {
		return err
	}
	if err := l.mergeSmallParts(ctx); err != nil {
		return readable(err)
	}
	if err := l.addChecks(ctx); err != nil {
		return err
	}
	var checked bool
	if err := l.conn.QueryRowContext(ctx, "SELECT count(*) > 0 FROM checks").Scan(&checked); err != nil {
		return err
	}
	if err := l.exec(ctx, viewsSQL(l.parts, checked, "")); err != nil {
		return err
	}
	if err := l.searchArms(ctx, sources); err != nil {
		return err
	}
	if err := l.describeSample(ctx); err != nil || l.summary.Checks == 0 {
		return err
	}
	return l.warnUnmatchedChecks(ctx)
}

// parse writes every row of src to p. If the file turns out to prove its date order, it is read again in that order.
func (l *loader) parse(ctx context.Context, src *source, p *part) error {
	query, err := l.rowsSQL(ctx, src, false)
	if err != nil {
		return err
	}
	l.udfs.reset(l.classifier, l.opts.DateOrder)
	if err := l.write(ctx, p, query); err != nil {
		return err
	}
	seen := l.udfs.noticed
	switch {
	case seen.twoWayNumber != "" && !seen.pointDecimals && src.delimiter != ',':
		return fmt.Errorf("the comma in %q may be a decimal mark or group thousands; save the file with plain numbers", seen.twoWayNumber)
	case len(seen.proofs) > 1:
		return fmt.Errorf("%q has the day first but %q the month; save the file with dates such as 2026-03-04",
			seen.proofs[DayFirst], seen.proofs[MonthFirst])
	case seen.twoWayDate == "":
		return nil
	}
	for order := range seen.proofs {
		l.udfs.reset(l.classifier, order)
		return l.write(ctx, p, query)
	}
	return fmt.Errorf("the date %q may have the day or the month first; say which with --date-order %s or %s", seen.twoWayDate, DayFirst, MonthFirst)
}

func (l *loader) summarize(result Source, rejects []Reject) {
	s := &l.summary
	s.Sources, s.Rejects = append(s.Sources, result), append(s.Rejects, rejects...)
	s.Added, s.Duplicates, s.Rejected = s.Added+result.Rows, s.Duplicates+result.Duplicates, s.Rejected+result.Rejected
}

func (l *loader) warn(w warning.Warning) { l.summary.Warnings = append(l.summary.Warnings, w) }

// warnf warns of the file or source that is its first argument.
func (l *loader) warnf(weight warning.Weight, format string, args ...any) {
	l.warn(weight.Each(format, args...))
}

// record keeps where a part came from, and what was left out of it.
func (l *loader) record(ctx context.Context, id int, s Source, rejects []Reject) error {
	statement := fmt.Sprintf("INSERT INTO sources VALUES (%d, %s, %s, %d, %d, nullif(%s, ''))",
		id, Quote(s.Name), Quote(s.Format), s.Files, s.Rows, Quote(s.Advice))
	var values []string
	for _, r := range rejects {
		values = append(values, fmt.Sprintf("(%d, %s, %d, %s)", id, Quote(r.File), r.Line, Quote(r.Cause)))
	}
	if len(values) > 0 {
		statement += "; INSERT INTO rejects VALUES " + strings.Join(values, ", ")
	}
	return l.exec(ctx, statement)
}

func (l *loader) exec(ctx context.Context, statements string) error {
	_, err := l.conn.ExecContext(ctx, statements)
	return err
}

// count runs a CREATE TABLE AS, and returns the rows that it wrote.
func (l *loader) count(ctx context.Context, create string) (rows int64, err error) {
	err = l.conn.QueryRowContext(ctx, create).Scan(&rows)
	return rows, err
}
