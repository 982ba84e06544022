package ingest

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/ingest/remote"
)

// source is a table and the way to read it.
type source struct {
	*table
	format      *format
	evidenceFor string
	arm         string // the side of a canary that all its rows are on, if any
	noEndings   bool   // set on reading: nothing in it can show a failure
}

// findSources probes every input and gathers the files that can be read together.
func (l *loader) findSources(ctx context.Context, paths []string) ([]*source, error) {
	sources, err := l.gather(ctx, paths, "")
	if err != nil {
		return nil, err
	}
	arms, err := l.gatherArms(ctx)
	if err != nil {
		return nil, err
	}
	sources = append(sources, arms...)
	// Of two logs of the same calls the first is kept, so formats that time every call go first.
	rank := map[bool]int{true: 1}
	slices.SortStableFunc(sources, func(a, b *source) int { return rank[a.format.Optional] - rank[b.format.Optional] })
	for _, e := range l.opts.Evidence {
		l.role = asEvidence
		more, err := l.gather(ctx, []string{e.Path}, e.Route)
		if err != nil {
			return nil, err
		}
		sources = append(sources, more...)
	}
	if err := l.findSideFiles(ctx); err != nil {
		return nil, err
	}
	return sources, l.checkLabels(sources)
}

// filesAtOnce bounds the memory that probing takes.
const filesAtOnce = 256

func (l *loader) gather(ctx context.Context, paths []string, evidenceFor string) ([]*source, error) {
	files, err := l.listFiles(ctx, paths)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, l.filters().skips)
	var found grouping
	var unread []probed
	for batch := range slices.Chunk(files, filesAtOnce) {
		results, sources := l.probeAll(ctx, batch), make([]*source, len(batch))
		inParallel(len(batch), func(i int) {
			if r := &results[i]; r.err == nil {
				sources[i], r.err = l.admit(ctx, r.table, evidenceFor)
			}
		})
		for i, r := range results {
			switch {
			case ctx.Err() != nil:
				return nil, ctx.Err()
			case r.err == nil:
				found.add(sources[i])
				if !batch[i].meantAsLog() {
					l.inputs = append(l.inputs, batch[i].origin)
				}
			case batch[i].inFolder || errors.Is(r.err, errEmptyFile):
				unread = append(unread, r)
			default:
				return nil, naming(batch[i].name, r.err)
			}
		}
	}
	sources := l.mergeDrift(found.sources)
	return sources, l.passOver(unread, sources, evidenceFor == "")
}

// admit recognises the one file of t, and reads it through if it may have what DuckDB would misread in silence: a fault in its archive, or more headers.
func (l *loader) admit(ctx context.Context, t *table, evidenceFor string) (*source, error) {
	src, err := l.recognize(t, evidenceFor)
	if t.files[0].isBackup() && err == nil {
		return nil, errBackup
	}
	if err != nil || t.container != csvFile && t.compression == "none" {
		return src, err
	}
	f, moreHeaders := &t.files[0], false
	if t.container == csvFile {
		moreHeaders, err = t.mayHaveHeaders(ctx)
	} else {
		err = f.readThrough(ctx)
	}
	switch {
	case err != nil:
	case f.fault != "" && !f.salvaged:
		if t, err = l.probeSalvaged(ctx, t); err == nil {
			return l.admit(ctx, t, evidenceFor)
		}
	case moreHeaders:
		return l.uniteHeaders(ctx, src)
	}
	return src, err
}

func (l *loader) recognize(t *table, evidenceFor string) (*source, error) {
	// --from and --map are for the traffic, so a benchmark beside it is still recognised.
	if l.forced == nil || evidenceFor != "" {
		format, err := recognizeFormat(t)
		if err != nil && t.nameless {
			err = errNameless
		}
		if err == nil || l.forced == nil {
			return &source{table: t, format: format, evidenceFor: evidenceFor}, err
		}
	}
	if signs := l.forced.Signs; len(signs) > 0 && len(t.lacks(l.forced.Reads+" latency_ms")) > len(strings.Fields(l.forced.Reads)) {
		return nil, fmt.Errorf("it is not in the %s format: it lacks %s", l.forced.Name, strings.Join(t.lacks(signs[0]), ", "))
	}
	if t.files[0].inFolder {
		if err := l.checkBelongs(t); err != nil {
			return nil, err
		}
	}
	return &source{table: t, format: l.forced, evidenceFor: evidenceFor}, nil
}

// contentColumn matches the folded names under which logs keep prompts, outputs and keys.
var contentColumn = regexp.MustCompile(`^(prompts?|messages?|input|output|completion|content|text|request|response|` +
	`(request|response)body|proxyserverrequest|(input|output)(history|message)|error(str|message|msg|details|information)|` +
	`(user)?apikey(hash)?|authorization|metadata)$`)

func checkLabel(label string) error {
	// Metadata as a whole may hold anything, but its keys are what labels are for.
	path := strings.Split(strings.TrimPrefix(strings.ToLower(label), "metadata."), ".")
	if slices.ContainsFunc(path, func(key string) bool { return contentColumn.MatchString(fold(key)) }) {
		return fmt.Errorf("--label %s: prompts, outputs and keys are never stored; name a column such as metadata.team", label)
	}
	return nil
}

func (l *loader) checkLabels(sources []*source) error {
	if a := l.opts.Arms; a.byField() && checkLabel(a.Field) != nil {
		return fmt.Errorf("--arm %s: prompts, outputs and keys are never stored; name a field, tag or metadata key such as policy_version", a.Field)
	}
	for _, label := range l.opts.Labels {
		if err := checkLabel(label); err != nil {
			return err
		}
		found := slices.ContainsFunc(sources, func(s *source) bool {
			_, _, ok := s.findPath(label)
			return ok
		})
		if !found && len(sources) > 0 {
			return fmt.Errorf("--label %s: %s has no such column; it has %s", label, sources[0].name(), sources[0].columnList())
		}
	}
	return nil
}

var notWord = regexp.MustCompile(`[^\pL\pN]+`)

// labelsOf returns the columns to keep: those asked for, and those of an exported log.
func (l *loader) labelsOf(src *source) []string {
	labels := slices.Clone(l.opts.Labels)
	for _, c := range src.columns {
		if src.format == native && strings.HasPrefix(c.name, labelPrefix) && !contentColumn.MatchString(fold(c.name[len(labelPrefix):])) {
			labels = append(labels, c.name)
		}
	}
	return labels
}

// labelName is what a label is kept under, after labelPrefix.
func labelName(label string) string {
	return strings.TrimPrefix(notWord.ReplaceAllString(strings.ToLower(label), "_"), labelPrefix)
}

func (s *selection) addLabels(labels []string, f *format) {
	added := map[string]bool{}
	for _, label := range labels {
		sql, ok := s.path(label)
		if key, isTag := f.tagKey(label); isTag {
			sql = tagValueSQL(s.text(f.Tags), key)
		}
		if name := labelName(label); !added[name] && (ok || s.table.container.isJSON()) {
			added[name] = true
			s.add(sql, "__"+labelPrefix+name)
		}
	}
}

// rowsSQL returns the normalised rows of src. When locating, they are numbered and none is filtered out.
func (l *loader) rowsSQL(ctx context.Context, src *source, locating bool) (string, error) {
	s := &selection{table: src.table, amongChatter: src.container == jsonLines && src.format.build == nil}
	query, err := src.format.query(s)
	if err != nil {
		return "", err
	}
	s.addLabels(l.labelsOf(src), src.format)
	s.addArm(src, l.opts.Arms)
	if src.has(remote.ShareColumn) {
		s.add(s.text(remote.ShareColumn)+"::DOUBLE", shareColumn)
	}
	filters := l.opts
	if src.evidenceFor != "" || slices.ContainsFunc(src.files, func(f file) bool { return f.whole }) {
		filters = Options{}
	}
	query = "WITH source AS (" + s.sql(filters.wanted(s.start, s.workload), locating) + ")\nSELECT * FROM (\n" + query + "\n)"
	n := normalizer{
		native: src.format == native, optional: src.format.Optional, judgeAnswers: l.classifier.JudgesAnswers(),
		evidenceFor: src.evidenceFor, manyFiles: len(src.files) > 1, wanted: filters.wanted,
	}
	if src.container.isJSON() {
		n.emptyRow = "it is not a JSON object with the log's fields, or is cut short"
	}
	if l.mapping.hasSQL() {
		if err := l.checkReadsOnly(ctx, query); err != nil {
			return "", err
		}
	}
	if n.columns, err = describe(ctx, l.conn, query); err != nil {
		return "", err
	}
	src.noEndings = !n.has(endingFields...)
	return src.onOneThreadIfShort(n.sql(query, locating)), nil
}
