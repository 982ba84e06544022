package ingest

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// source is a table and the way to read it.
type source struct {
	*table
	format      *format
	evidenceFor string
	noEndings   bool // set on reading: nothing in it can show a failure
}

// findSources probes every input and gathers the files that can be read together.
func (l *loader) findSources(ctx context.Context, paths []string) ([]*source, error) {
	sources, err := l.gather(ctx, paths, "")
	if err != nil {
		return nil, err
	}
	// Of two logs of the same calls the first is kept, so formats that time every call go first.
	rank := map[bool]int{true: 1}
	slices.SortStableFunc(sources, func(a, b *source) int { return rank[a.format.optional] - rank[b.format.optional] })
	for _, e := range l.opts.Evidence {
		more, err := l.gather(ctx, []string{e.Path}, e.Route)
		if err != nil {
			return nil, err
		}
		sources = append(sources, more...)
	}
	return sources, l.checkLabels(sources)
}

func (l *loader) gather(ctx context.Context, paths []string, evidenceFor string) ([]*source, error) {
	files, err := l.findFiles(paths)
	if err != nil {
		return nil, err
	}
	var sources []*source
	var skipped []error
	for _, f := range files {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if evidenceFor == "" && l.opts.skips(f) {
			continue
		}
		src, err := l.recognize(ctx, f, evidenceFor)
		switch {
		case errors.Is(err, errEmptyFile):
			l.warnf("%s is empty", f.name)
			continue
		case err != nil && f.inFolder:
			skipped = append(skipped, naming(f.name, err))
			continue
		case err != nil:
			return nil, naming(f.name, err)
		}
		i := slices.IndexFunc(sources, func(s *source) bool {
			return s.layout == src.layout && s.format == src.format && s.container != arrowFile
		})
		if i < 0 {
			sources = append(sources, src)
		} else {
			sources[i].absorb(src.table)
		}
	}
	if len(skipped) > 0 && len(sources) == 0 {
		return nil, skipped[0]
	}
	l.warnSkipped(skipped)
	return sources, nil
}

func (l *loader) warnSkipped(skipped []error) {
	const shown = 5
	for _, err := range skipped[:min(len(skipped), shown)] {
		line, _, _ := strings.Cut(err.Error(), "\n")
		l.warnf("skipped %s", line)
	}
	if len(skipped) > shown {
		l.warnf("skipped %d more files that could not be read as logs", len(skipped)-shown)
	}
}

func (l *loader) recognize(ctx context.Context, f file, evidenceFor string) (*source, error) {
	t, err := l.probe(ctx, f)
	if err != nil {
		return nil, err
	}
	// --from and --map are for the traffic, so a benchmark beside it is still recognised.
	if l.forced == nil || evidenceFor != "" {
		if format, err := recognizeFormat(t); err == nil || l.forced == nil {
			return &source{table: t, format: format, evidenceFor: evidenceFor}, err
		}
	}
	if signs := l.forced.signs; len(signs) > 0 && len(t.lacks(l.forced.reads+" latency_ms")) > len(strings.Fields(l.forced.reads)) {
		return nil, fmt.Errorf("it is not in the %s format: it lacks %s", l.forced.name, strings.Join(t.lacks(signs[0]), ", "))
	}
	return &source{table: t, format: l.forced, evidenceFor: evidenceFor}, nil
}

// contentColumn matches the folded names under which logs keep prompts, outputs and keys.
var contentColumn = regexp.MustCompile(`^(prompts?|messages?|input|output|completion|content|text|request|response|` +
	`(request|response)body|proxyserverrequest|(input|output)(history|message)|error(str|message|msg|details|information)|` +
	`(user)?apikey(hash)?|authorization|metadata)$`)

func (l *loader) checkLabels(sources []*source) error {
	for _, label := range l.opts.Labels {
		// Metadata as a whole may hold anything, but its keys are what labels are for.
		path := strings.Split(strings.TrimPrefix(strings.ToLower(label), "metadata."), ".")
		if slices.ContainsFunc(path, func(key string) bool { return contentColumn.MatchString(fold(key)) }) {
			return fmt.Errorf("--label %s: prompts, outputs and keys are never stored; name a column such as metadata.team", label)
		}
		found := slices.ContainsFunc(sources, func(s *source) bool {
			_, ok := (&selection{table: s.table}).path(label)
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

func (s *selection) addLabels(labels []string) {
	added := map[string]bool{}
	for _, label := range labels {
		name := strings.TrimPrefix(notWord.ReplaceAllString(strings.ToLower(label), "_"), labelPrefix)
		if sql, ok := s.path(label); !added[name] && (ok || s.table.container.isJSON()) {
			added[name] = true
			s.add(sql, "__"+labelPrefix+name)
		}
	}
}

// rowsSQL returns the normalised rows of src. When locating, they are numbered and none is filtered out.
func (l *loader) rowsSQL(ctx context.Context, src *source, locating bool) (string, error) {
	s := &selection{table: src.table}
	query, err := src.format.query(s)
	if err != nil {
		return "", err
	}
	s.addLabels(l.labelsOf(src))
	filters := l.opts
	if src.evidenceFor != "" {
		filters = Options{}
	}
	query = "WITH source AS (" + s.sql(filters.wanted(s.start, s.workload), locating) + ")\nSELECT * FROM (\n" + query + "\n)"
	n := normalizer{
		native: src.format == native, optional: src.format.optional, judgeAnswers: l.classifier.JudgesAnswers(),
		evidenceFor: src.evidenceFor, manyFiles: len(src.files) > 1, wanted: filters.wanted,
	}
	if src.container.isJSON() {
		n.emptyRow = "it is not a JSON object with the log's fields, or is cut short"
	}
	if n.columns, err = describe(ctx, l.conn, query); err != nil {
		return "", err
	}
	src.noEndings = !n.has(endingFields...)
	return n.sql(query, locating), nil
}

// columnList names the table's columns for a message.
func (t *table) columnList() string {
	const shown = 60
	var names []string
	for _, c := range t.columns[:min(len(t.columns), shown)] {
		names = append(names, c.name)
	}
	if len(t.columns) > shown {
		names = append(names, fmt.Sprintf("and %d more", len(t.columns)-shown))
	}
	return strings.Join(names, ", ")
}
