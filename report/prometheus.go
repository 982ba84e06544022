package report

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/hindcast/hindcast/analysis/figure"
)

// writePrometheus writes the document's gauges in the text format, without timestamps, which
// neither the textfile collector nor the Pushgateway takes. An unknown figure has no series.
func writePrometheus(out *bytes.Buffer, d *Document) error {
	all := Document{gauges: slices.Clip(d.gauges)}
	all.gaugeVerdict("verdict", d.Verdict, nil)
	if !d.Window.IsZero() {
		all.gaugeTime("window_start", d.Window.From, nil)
		all.gaugeTime("window_end", d.Window.To, nil)
	}
	families, seen := map[string]*dto.MetricFamily{}, map[string]int{}
	for _, g := range all.gauges {
		stem, unit, per := metricName(g.key, g.value.unit)
		pairs := labelPairs(g.labels)
		// Two rows may have one name, as two sources may. Prometheus would refuse the whole file for that.
		series := stem + unit
		for _, p := range pairs {
			series += "\x00" + p.GetName() + "\x00" + p.GetValue()
		}
		if seen[series]++; seen[series] > 1 {
			pairs = append(pairs, &dto.LabelPair{Name: new(repeatLabel), Value: new(strconv.Itoa(seen[series]))})
		}
		add := func(bound, words string, x float64) {
			if !figure.Number(x).Known() {
				return
			}
			name := "hindcast_" + d.Command + "_" + stem + bound + unit
			if families[name] == nil {
				families[name] = &dto.MetricFamily{Name: &name, Type: dto.MetricType_GAUGE.Enum(), Help: new(words + metricHelp(d.Command, stem, unit))}
			}
			if g.value.kind != wholeCell || x != float64(int64(x)) {
				x = figure.Significant(x/per, 9) + 0 // as in JSON; adding 0 turns -0 into 0
			}
			families[name].Metric = append(families[name].Metric, &dto.Metric{Label: pairs, Gauge: &dto.Gauge{Value: &x}})
		}
		f := g.value.value
		if add("", "", f.Value); f.Known() && f.Low != f.High {
			add("_low", "Low end of the 90% interval. ", f.Low)
			add("_high", "High end of the 90% interval. ", f.High)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(families)) {
		if _, err := expfmt.MetricFamilyToText(out, families[name]); err != nil {
			return fmt.Errorf("writing %s: %w", name, err)
		}
	}
	return nil
}

// metricName splits a key into its stem and the suffix of its base unit, and says how many of the key's units make one.
func metricName(key string, u figure.Unit) (stem, unit string, per float64) {
	switch u {
	case figure.Milliseconds:
		return strings.TrimSuffix(key, "_ms"), "_seconds", 1000
	case figure.Share:
		return strings.TrimSuffix(key, "_rate"), "_ratio", 1
	case figure.USD:
		return strings.TrimSuffix(key, "_usd"), "_usd", 1
	}
	return key, "", 1
}

// metricHelps has the stems whose names do not say enough.
var metricHelps = map[string]string{
	"verdict":        "1 for the verdict of the run, which its exit code follows, and 0 for the others.",
	"limit_verdict":  "1 for the verdict on a workload's limit, and 0 for the others.",
	"inconclusive":   "1 if the workload's predicted figures do not stand.",
	"incomplete":     "1 if part of the log could not be read, so that the figures are of the rest.",
	"drift":          "1 if the route's measure left its usual range and stayed out, and 0 if not. Absent if it could not be checked.",
	"drift_checked":  "1 if the route's measure could be compared with its past.",
	"route_incident": "How long the route's incidents lasted in all.",
}

func metricHelp(command, stem, unit string) string {
	units := map[string]string{"_seconds": ", in seconds", "_ratio": ", as a share from 0 to 1", "_usd": ", in US dollars"}
	return cmp.Or(metricHelps[stem], fmt.Sprintf("From hindcast %s: %s%s.", command, strings.ReplaceAll(stem, "_", " "), units[unit]))
}

const repeatLabel = "repeat"

// takenLabels mean something to Prometheus, or are added here.
var takenLabels = []string{"job", "instance", "le", "quantile", repeatLabel}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// labelPairs makes the labels legal. Their names may be a user's fields, and their values any bytes.
func labelPairs(l labels) (pairs []*dto.LabelPair) {
	for pair := range slices.Chunk(l, 2) {
		stem := strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(pair[0]), "_"), "_")
		if stem == "" || stem[0] <= '9' || slices.Contains(takenLabels, stem) {
			stem = "by_" + stem
		}
		name := stem
		for n := 2; slices.ContainsFunc(pairs, func(p *dto.LabelPair) bool { return p.GetName() == name }); n++ {
			name = stem + "_" + strconv.Itoa(n)
		}
		pairs = append(pairs, &dto.LabelPair{Name: &name, Value: new(labelValue(pair[1]))})
	}
	return pairs
}

// labelValue spells out the bytes that are not UTF-8 or could steer a terminal, which keeps names that differ in them apart.
func labelValue(text string) string {
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 || r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}
