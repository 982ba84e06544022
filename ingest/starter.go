package ingest

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	plainWord   = regexp.MustCompile(`^[A-Za-z_][\w.]*$`)
	yamlKeyword = regexp.MustCompile(`(?i)^(null|true|false)$`)
)

func yamlText(text string) string {
	if plainWord.MatchString(text) && !yamlKeyword.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

// starterMapping writes a mapping from guesses, with the main fields that had none left to fill in.
func starterMapping(guesses map[string]string) string {
	wanted := []string{"operation_id", "started_at", "route", "status_code"}
	if guesses["ended_at"] == "" {
		wanted = append(wanted, "latency_ms")
	}
	sections := map[string][]string{}
	add := func(section, field, value string) { sections[section] = append(sections[section], field+": "+value) }
	for _, usual := range usualNames {
		field, name := usual.field, guesses[usual.field]
		switch {
		case field == "started_at" && guesses[dateField] != "":
			add("expressions", field, yamlText(Ident(guesses[dateField])+" || ' ' || "+Ident(name)))
		case name != "":
			add("columns", field, yamlText(name))
		case slices.Contains(wanted, field):
			add("columns", "# "+field, "COLUMN")
		}
		if unit := starterUnit(field, name, guesses["latency_ms"]); unit != "" {
			add("units", field, unit)
		}
		if flag := failureFlag.FindStringSubmatch(fold(name)); flag != nil && flag[1]+flag[2] != "" {
			add("values", field, `{"true": timed out, "1": timed out}`)
		}
	}
	text := fmt.Sprintf("version: %d", mappingVersion)
	for _, section := range []string{"columns", "expressions", "units", "values"} {
		if lines := sections[section]; len(lines) > 0 {
			text += "\n" + section + ":\n  " + strings.Join(lines, "\n  ")
		}
	}
	return text
}

// starterUnit returns the unit to write for a field that is read from the named column, or nothing if it is the field's own.
func starterUnit(field, name, latency string) string {
	_, latencyUnit := nameWords(latency)
	switch _, unit := nameWords(name); {
	case field == "cost_usd" && strings.HasSuffix(fold(name), "cents"):
		return "cents"
	case name == "" || !strings.HasSuffix(field, "_ms") || unit == "ms":
		return ""
	case unit == "" && latencyUnit != "":
		return latencyUnit + " # its name does not say, so this is the latency's"
	case unit == "":
		return "UNIT # its name does not say: s, ms, us or ns"
	default:
		return unit
	}
}
