package ingest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/ingest/sample"
	"github.com/hindcast/hindcast/internal/mask"
	"github.com/hindcast/hindcast/internal/phrase"
)

// VersionField is the field that names a canary's arm, unless another is chosen.
const VersionField = "policy_version"

// Arms says how to tell a canary's baseline from its candidate.
type Arms struct {
	// Names are the baseline's and the candidate's: values of Field, or what to call the logs at Paths.
	Names [2]string
	// Field is a log field, a label or a column; a key of the rows' metadata, or its whole path; the part
	// of a tag before its colon; or "tag", where the names are whole tags.
	Field string
	// Paths, when set, are a log for each arm, and Field is not used.
	Paths [2]string
}

// armColumn keeps what a load found for [Options.Arms].
const armColumn = labelPrefix + "canary_arm"

// sides are the values of armColumn for arms that are logs of their own. Their paths may be masked, or hold a password.
var sides = [2]string{"baseline", "candidate"}

// ByPath reports whether each arm is a log of its own. The arms may be nil.
func (a *Arms) ByPath() bool { return a != nil && a.Paths[0] != "" }

func (a *Arms) byField() bool { return a != nil && !a.ByPath() }

// stored returns SQL for the ways in which an arm's name may have been stored.
func (a *Arms) stored(side int) string {
	if a.ByPath() {
		return Quote(sides[side])
	}
	return quoteList([]string{a.Names[side], mask.Field(a.Names[side])})
}

// gatherArms finds the sources of arms that are logs of their own.
func (l *loader) gatherArms(ctx context.Context) (sources []*source, err error) {
	if !l.opts.Arms.ByPath() {
		return nil, nil
	}
	l.opts.Purpose = sample.Keep // a store describes one sample, and this would take two
	inBaseline := map[string]bool{}
	for side, path := range l.opts.Arms.Paths {
		found, err := l.gather(ctx, []string{path}, "")
		if err != nil {
			return nil, err
		}
		for _, src := range found {
			src.arm = sides[side]
			for _, f := range src.files {
				if side == 1 && inBaseline[f.origin] {
					return nil, fmt.Errorf("%s is in the logs of both --baseline and --candidate; give each arm a folder of its own", f.name)
				}
				inBaseline[f.origin] = side == 0 && f.origin != ""
			}
		}
		sources = append(sources, found...)
	}
	return sources, nil
}

// armPaths lists where a table of this format may keep the field, the likeliest place first.
func armPaths(f *format, field string) []string {
	paths := []string{field}
	for _, object := range append(slices.Clone(f.Metadata), "metadata") {
		paths = append(paths, object+"."+field)
	}
	return paths
}

// addArm keeps each row's arm.
func (s *selection) addArm(src *source, a *Arms) {
	if src.arm != "" {
		s.add(Quote(src.arm), "__"+armColumn)
	}
	if !a.byField() || src.evidenceFor != "" {
		return
	}
	var terms []string
	for i, path := range armPaths(src.format, a.Field) {
		// A key of JSON may first appear far down a file, where the canary began.
		if _, _, ok := s.table.findPath(path); ok || i == 0 && s.table.container.isJSON() {
			sql, _ := s.path(path)
			terms = append(terms, "unless_object("+sql+")")
		}
	}
	if tags := src.format.tagColumn(); s.table.has(tags) {
		if terms = append(terms, tagValueSQL(s.text(tags), a.Field)); slices.Contains([]string{"tag", "tags", fold(tags)}, fold(a.Field)) {
			terms = append(terms, fmt.Sprintf("list_filter(%s, lambda tag: tag IN (%s))[1]", tagsSQL(s.text(tags)), quoteList(a.Names[:])))
		}
	}
	if terms != nil {
		s.add("coalesce("+strings.Join(terms, ", ")+")", "__"+armColumn)
	}
}

// pickArm asks a server for the places where an arm may be named.
func (r *tableRead) pickArm() {
	if a := r.opts.Arms; a.byField() {
		for _, path := range append(armPaths(r.format, a.Field), r.format.tagColumn()) {
			r.pickPath(path)
		}
	}
}

// Unnamed counts the requests that name no arm, among those of the candidate's workloads while it ran.
type Unnamed struct {
	Requests, Failed int64
	// FailedInArms counts the failures among the rest.
	FailedInArms int64
}

// SelectArms finds the column that names the arms, and from then on reads it as policy_version.
// Where no column has both names, the error says what does hold them. A zero time is no limit.
func (s *Store) SelectArms(ctx context.Context, a Arms, since, until time.Time) (Unnamed, error) {
	period := periodSQL(since, until)
	column, err := findArms(ctx, s.db, &a, period)
	if err != nil {
		return Unnamed{}, err
	}
	if column == "" {
		return Unnamed{}, s.missingArms(ctx, &a, period)
	}
	s.version = fmt.Sprintf("CASE WHEN %s IN (%s) THEN %s WHEN %[1]s IN (%[4]s) THEN %[5]s END",
		Ident(column), a.stored(0), Quote(a.Names[0]), a.stored(1), Quote(a.Names[1]))
	return s.countUnnamed(ctx, &a, Ident(column), period)
}

// textColumnsOf lists the columns of the log that could name an arm.
func textColumnsOf(ctx context.Context, q querier) (names []string, err error) {
	columns, err := describe(ctx, q, "FROM log")
	for _, c := range columns {
		if c.sqlType == "VARCHAR" {
			names = append(names, c.name)
		}
	}
	return names, err
}

// meantBy lists the columns that the arms' field may mean. A label that was kept by its path ends in the field's name.
func (a *Arms) meantBy(columns []string) []string {
	return slices.DeleteFunc(slices.Clone(columns), func(c string) bool {
		label, isLabel := strings.CutPrefix(c, labelPrefix)
		named := fold(label) == fold(a.Field) || fold(c) == fold(a.Field) || isLabel && strings.HasSuffix(label, "_"+labelName(a.Field))
		return c != armColumn && (a.ByPath() || !named)
	})
}

// findArms returns the first column that the field may mean and that has both names, or "".
func findArms(ctx context.Context, q querier, a *Arms, period string) (string, error) {
	columns, err := textColumnsOf(ctx, q)
	if err != nil {
		return "", err
	}
	columns = a.meantBy(columns)
	held, err := holding(ctx, q, a, columns, period)
	if i := slices.Index(held, [2]bool{true, true}); i >= 0 {
		return columns[i], err
	}
	return "", err
}

// holding says of each column which of the two names it has.
func holding(ctx context.Context, q querier, a *Arms, columns []string, period string) ([][2]bool, error) {
	if len(columns) == 0 {
		return nil, nil
	}
	held := make([][2]bool, len(columns))
	var terms []string
	var into []any
	for i, c := range columns {
		for side := range sides {
			terms, into = append(terms, fmt.Sprintf("coalesce(bool_or(%s IN (%s)), false)", Ident(c), a.stored(side))), append(into, &held[i][side])
		}
	}
	return held, eachRow(ctx, q, "SELECT "+strings.Join(terms, ", ")+" FROM log WHERE "+period, into, func() {})
}

func (s *Store) countUnnamed(ctx context.Context, a *Arms, column, period string) (u Unnamed, err error) {
	var some bool
	calls := "FROM log WHERE event = 'attempt' AND " + period
	if err := s.db.QueryRowContext(ctx, "SELECT count(*) > count("+column+") "+calls).Scan(&some); err != nil || !some {
		return u, err
	}
	query := fmt.Sprintf(`
		WITH requests AS (
			SELECT count(%[1]s) > 0 AS named, bool_or(%[1]s IN (%[2]s)) AS tried, NOT bool_or(outcome = 'accepted') AS failed,
				min(started_at) AS began, arg_min(workload, started_at) AS workload %[3]s GROUP BY request_key),
		trials AS (SELECT workload, min(began) AS since, max(began) AS until FROM requests WHERE tried GROUP BY ALL)
		SELECT count(*) FILTER (NOT named), count(*) FILTER (NOT named AND failed), count(*) FILTER (named AND failed)
		FROM requests JOIN trials USING (workload) WHERE began BETWEEN since AND until`, column, a.stored(1), calls)
	return u, s.db.QueryRowContext(ctx, query).Scan(&u.Requests, &u.Failed, &u.FailedInArms)
}

// missingArms says which name the field lacks, what it has instead, and where the names are.
func (s *Store) missingArms(ctx context.Context, a *Arms, period string) error {
	columns, err := textColumnsOf(ctx, s.db)
	if err != nil {
		return err
	}
	held, err := holding(ctx, s.db, a, columns, period)
	if err != nil {
		return err
	}
	meant, missing, values, places := a.meantBy(columns), 0, map[string]bool{}, slices.Clone(s.armPlaces)
	for i, c := range columns {
		if !slices.Contains(meant, c) {
			if name := strings.TrimPrefix(c, labelPrefix); held[i] == [2]bool{true, true} {
				places = append(places, armPlace{"the field " + name, name})
			}
			continue
		}
		if held[i][0] {
			missing = 1
		}
		var value string
		query := fmt.Sprintf("SELECT DISTINCT %s FROM log WHERE %[1]s IS NOT NULL AND %s ORDER BY 1 LIMIT 1000", Ident(c), period)
		if err := eachRow(ctx, s.db, query, []any{&value}, func() { values[value] = true }); err != nil {
			return err
		}
	}
	within := ""
	if period != periodSQL(time.Time{}, time.Time{}) {
		within = " between --since and --until"
	}
	if a.ByPath() {
		return fmt.Errorf("%s has no requests of its own%s; each arm needs a log of the calls that it served", a.Names[missing], within)
	}
	text := fmt.Sprintf("no requests with %s %q%s; the log has %s", a.Field, a.Names[missing], within, phrase.List(values))
	ways := map[string]string{}
	for _, p := range places {
		if fold(p.field) != fold(a.Field) {
			ways[p.field] = fmt.Sprintf("in %s (use --arm %s)", p.what, p.field)
		}
	}
	switch {
	case len(ways) > 0:
		return fmt.Errorf("%s. %q and %q are %s", text, a.Names[0], a.Names[1], strings.Join(slices.Sorted(maps.Values(ways)), ", and "))
	case len(values) > 0 || within != "":
		return fmt.Errorf("%s", text)
	case s.path != "":
		return fmt.Errorf("%s. No field of the store has both names. It keeps a tag or metadata key only with hindcast ingest --label; or give compare the log files", text)
	}
	return fmt.Errorf("%s. Name the field, tag or metadata key that holds the arm with --arm, or give each arm's logs as --baseline and --candidate", text)
}
