package ingest

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/ingest/remote"
	"github.com/hindcast/hindcast/internal/warning"
)

// The columns that a server sends are those that the format would read in a file of the whole table.

// plan recognises the table by its columns, and says which of them to read and for what time.
func (r *tableRead) plan(ctx context.Context) error {
	r.head = &table{files: []file{{name: r.address.String()}}, looks: map[string]string{}}
	looks := map[remote.Kind]string{remote.Number: "DOUBLE", remote.Time: "TIMESTAMP", remote.Nested: "JSON"}
	for _, c := range r.table.Columns() {
		r.head.addColumn(column{c.Name, "VARCHAR"})
		if c.TimeInText {
			c.Kind = remote.Time
		}
		r.head.noteLook(c.Name, looks[c.Kind])
	}
	if r.role == asChecks {
		for _, name := range r.head.present(checkIDs, checkFields) {
			r.pick(remote.Pick{Column: name})
		}
		return nil
	}
	src, err := r.recognize(r.head, map[role]string{asEvidence: "evidence"}[r.role])
	if err != nil {
		return err
	}
	if r.format = src.format; r.format.build == nil {
		r.pickForGateway()
	} else if err := r.pickFields(ctx); err != nil {
		return err
	}
	for _, label := range r.labelsOf(src) {
		if err := checkLabel(label); err != nil {
			return err
		}
		if _, isTag := r.format.tagKey(label); isTag {
			label = r.format.Tags
		}
		r.pickPath(label)
	}
	r.pickArm()
	r.setWindow()
	return nil
}

// pick adds a column, if the table has it. Of two picks of one column, both get what they ask for.
func (r *tableRead) pick(p remote.Pick) {
	c, ok := r.head.find(p.Column)
	if p.Column = c.name; !ok || fold(c.name) == "" {
		return
	}
	i := slices.IndexFunc(r.query.Picks, func(known remote.Pick) bool { return known.Column == p.Column })
	switch {
	case i < 0:
		r.query.Picks = append(r.query.Picks, p)
	case !p.Cuts() || !r.query.Picks[i].Cuts():
		r.query.Picks[i] = remote.Pick{Column: p.Column}
	default:
		r.query.Picks[i].Keys = append(r.query.Picks[i].Keys, p.Keys...)
	}
}

func (r *tableRead) picked(column string) bool {
	return slices.ContainsFunc(r.query.Picks, func(p remote.Pick) bool { return p.Column == column })
}

// pickPath adds a column, or one key of it for a name such as usage.tokens. See [selection.path].
func (r *tableRead) pickPath(name string) {
	if column, keys, ok := r.head.findPath(name); ok {
		p := remote.Pick{Column: column}
		if keys != nil {
			p.Keys = [][]string{keys}
		}
		r.pick(p)
	}
}

func (r *tableRead) pickForGateway() {
	stored := r.format.Stored
	for name := range strings.FieldsSeq(r.format.Reads) {
		p := remote.Pick{Column: name, Like: stored.Attributes[name]}
		for key := range strings.FieldsSeq(stored.Keys[name]) {
			if key, asked := strings.CutSuffix(key, "?"); asked {
				p.Present = append(p.Present, key)
			} else {
				p.Keys = append(p.Keys, strings.Split(key, "."))
			}
		}
		r.pick(p)
	}
	// The copy is recognised as any file is.
	for _, name := range r.head.present(strings.Fields(strings.Join(r.format.Signs, " "))) {
		if !r.picked(r.column(name).Name) {
			r.pick(remote.Pick{Column: name})
		}
	}
	if name := stored.Settled.Column; r.column(name).Name == name {
		r.query.Where = stored.Settled.Condition
	}
	for name, values := range stored.Values {
		r.keepOnly(name, strings.Fields(values))
	}
	if stored.WrittenAtStart {
		r.query.Finished = r.column(stored.End).Name
	}
	if traces := (remote.Traces{ID: r.column(stored.Request).Name, Attributes: r.column(stored.Spans.Attributes).Name, Call: stored.Spans.Call}); traces.ID != "" && traces.Attributes != "" {
		r.query.Traces = &traces
	}
}

// keepOnly lets the server leave out the rows with another value in a column, if the table has it.
func (r *tableRead) keepOnly(name string, values []string) {
	if c := r.column(name); c.Name != "" {
		if r.query.Values == nil {
			r.query.Values = map[string][]string{}
		}
		r.query.Values[c.Name] = values
	}
}

// pickFields is for the native log or a mapping.
func (r *tableRead) pickFields(ctx context.Context) error {
	s, m := &selection{table: r.head}, r.mappingInUse()
	for _, f := range inputFields {
		if m != nil || slices.Contains(nativeFields, f.name) {
			s.implied(f.name)
			r.pickPath(m.columnOf(f.name))
		}
	}
	if m != nil {
		// This names the table's columns in its error, which a copy would no longer have.
		if _, err := m.terms(&selection{table: r.head}); err != nil {
			return err
		}
		expressions := m.allExpressions()
		for _, path := range slices.Sorted(maps.Keys(expressions)) {
			names, err := m.checkExpression(ctx, readingOnly{r.loader}, path, expressions[path])
			if err != nil {
				return err
			}
			s.keys = append(s.keys, names...)
		}
	}
	// As in [selection.noteField], the column must hold the workload as the load will know it.
	if filters := r.filters(); r.throwAway && filters.wanted("", "workload") != "true" && (m == nil || m.Values["workload"] == nil && !r.head.has(m.columnOf("trace_id")) && m.Expressions["trace_id"] == "") {
		r.keepOnly(m.columnOf("workload"), filters.Workloads)
	}
	for _, name := range s.keys {
		r.pick(remote.Pick{Column: name})
	}
	for _, c := range r.head.columns {
		if kind, ok := markerOf(c.name); ok && !m.mentions(c.name) && !r.picked(c.name) {
			r.pick(remote.Pick{Column: c.name, Longest: kind.longest()})
		}
	}
	return nil
}

// mappingInUse returns the mapping that reads the table, or nil.
func (r *tableRead) mappingInUse() *mapping {
	if r.format != r.forced {
		return nil
	}
	return r.mapping
}

// column returns the table's column of a name, or one without a name.
func (r *tableRead) column(name string) remote.Column {
	c, ok := r.head.find(name)
	if !ok || name == "" {
		return remote.Column{}
	}
	columns := r.table.Columns()
	return columns[slices.IndexFunc(columns, func(own remote.Column) bool { return own.Name == c.name })]
}

// inLocalTime reports whether the mapping gives a column's times a zone that the server does not know of.
func (r *tableRead) inLocalTime(c remote.Column) bool {
	m := r.mappingInUse()
	return m != nil && m.TimeZone != "" && !c.Zoned && c.Kind != remote.Number
}

// setWindow has the server keep to the time asked for, if it can tell a row's time.
func (r *tableRead) setWindow() {
	m, filters := r.mappingInUse(), r.filters()
	start := r.column(r.format.Stored.Start)
	if r.format.build != nil {
		// The margin of the window allows for a call's length.
		if start = r.column(m.columnOf("started_at")); start.Name == "" && (m == nil || m.Expressions["started_at"] == "") {
			start = r.column(m.columnOf("ended_at"))
		}
	}
	from, to := filters.window()
	if r.inLocalTime(start) {
		from, to = from.Add(-widestZone), to.Add(widestZone)
	}
	readable := start.Kind == remote.Time || (start.Kind == remote.Number || start.TimeInText) && (m == nil || m.TimeFormat == "")
	switch {
	case readable:
		r.query.Start = start.Name
	case !filters.Since.IsZero() || !filters.Until.IsZero() || !r.throwAway && r.role == asTraffic:
		r.warnf(warning.Note, "%s: the server cannot tell when its rows start, so it sends all of them; a view that gives their start as a timestamp would be read by time",
			r.address)
	}
	if readable && !filters.Since.IsZero() {
		r.query.From = from
	}
	if readable && !filters.Until.IsZero() {
		r.query.To = to
	}
}
