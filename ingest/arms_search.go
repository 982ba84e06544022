package ingest

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/internal/mask"
)

// armPlace is somewhere that has the arms' names: what a message calls it, and the [Arms.Field] that reads it.
type armPlace struct{ what, field string }

// searchArms looks through the inputs for the arms' names, if the field that was asked for lacks them.
// It is part of the load, since the store keeps neither tags nor metadata.
func (l *loader) searchArms(ctx context.Context, sources []*source) error {
	a := l.opts.Arms
	if !a.byField() {
		return nil
	}
	if column, err := findArms(ctx, l.conn, a, "true"); column != "" || err != nil {
		return err
	}
	found := map[armPlace][2]bool{}
	for _, src := range sources {
		var column, cell string
		err := eachRow(ctx, l.conn, mentionsSQL(src, a.Names), []any{&column, &cell}, func() {
			for side, name := range a.Names {
				for _, place := range placesOf(name, column, cell, src.format) {
					held := found[place]
					held[side] = true
					found[place] = held
				}
			}
		})
		if err != nil {
			return naming(src.name(), readable(err))
		}
	}
	for place, held := range found {
		if held[0] && held[1] {
			l.armPlaces = append(l.armPlaces, place)
		}
	}
	return nil
}

// mentionsSQL selects, from each column that is no prompt, output or key, a few of the cells that mention each name.
func mentionsSQL(src *source, names [2]string) string {
	s, cells := &selection{table: src.table}, []string{"{'name': '', 'cell': NULL::VARCHAR}"}
	for _, c := range src.columns {
		if checkLabel(c.name) == nil || fold(c.name) == "metadata" {
			cells = append(cells, fmt.Sprintf("{'name': %s, 'cell': %s}", Quote(c.name), s.text(c.name)))
		}
	}
	s.add("["+strings.Join(cells, ", ")+"]", "cells")
	return fmt.Sprintf(`SELECT name, unnest(min(cell, 20)) FROM (SELECT unnest(cells, recursive := true) FROM (%s)), (SELECT unnest([%s]) AS arm)
		WHERE cell = arm OR contains(cell, arm || '"') GROUP BY name, arm`, s.sql("true", false), quoteList(names[:]))
}

// typeable matches a field that can be put after --arm as it is.
var typeable = regexp.MustCompile(`^\w[\w.-]*$`)

// placesOf returns where a cell has a name: as all of it, as the value of a key at any depth, or in a tag.
func placesOf(name, column, cell string, f *format) (places []armPlace) {
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case string:
			if value == name {
				places = append(places, armPlace{"the field " + path, path})
			}
		case map[string]any:
			for key, inner := range value {
				walk(path+"."+key, inner)
			}
		case []any:
			for _, item := range value {
				tag, _ := item.(string)
				if key, rest := splitTag(tag); fold(path) == fold(f.tagColumn()) && tag == name {
					places = append(places, armPlace{"the tags", "tag"})
				} else if fold(path) == fold(f.tagColumn()) && rest == name {
					places = append(places, armPlace{"the tag " + key, key})
				}
			}
		}
	}
	var value any
	if json.Unmarshal([]byte(cell), &value) != nil || cell == name {
		value = cell
	}
	walk(strings.ReplaceAll(column, " ", "_"), value)
	return slices.DeleteFunc(places, func(p armPlace) bool {
		return !typeable.MatchString(p.field) || mask.Field(p.field) != p.field || checkLabel(p.field) != nil
	})
}
