package gateway

import (
	"math"
	"os"
	"slices"
	"strings"
	"testing"
)

// valuesOf returns a config's values, with some replaced by name.
func valuesOf(c *Config, changes map[string]float64) []float64 {
	var values []float64
	for _, s := range c.Settings() {
		value, changed := changes[s.Name]
		if !changed {
			value = s.Value
		}
		values = append(values, value)
	}
	return values
}

func TestEverySettingIsWrittenAsItIsSimulated(t *testing.T) {
	eachConfig(t, func(t *testing.T, text string) {
		c := mustParse(t, text)
		if same, err := c.Rewrite(valuesOf(c, nil)); err != nil || string(same) != text {
			t.Fatalf("no change gives %v\n%s", err, same)
		}
		effective := 0
		for _, s := range c.Settings() {
			value := 7.0
			if i := slices.IndexFunc(s.Values, func(v float64) bool { return v != s.Value && !math.IsNaN(v) }); i >= 0 {
				value = s.Values[i]
			}
			values := valuesOf(c, map[string]float64{s.Name: value})
			simulated, err := c.With(values)
			if err != nil {
				t.Fatalf("%s: %v", s.Name, err)
			}
			written, err := c.Rewrite(values)
			if err != nil || mustParse(t, string(written)).Policy.Hash() != simulated.Hash() {
				t.Errorf("%s = %g: %v\n%s", s.Name, value, err, written)
			}
			if simulated.Hash() != c.Policy.Hash() {
				effective++
			}
		}
		if 4*effective < 3*len(c.Settings()) || effective == 0 {
			t.Errorf("only %d of %d settings change anything", effective, len(c.Settings()))
		}
	})
}

func TestRewriteTouchesOnlyItsLines(t *testing.T) {
	text, err := os.ReadFile("testdata/configs/litellm.yaml")
	if err != nil {
		t.Fatal(err)
	}
	c := mustParse(t, string(text))
	got, err := c.Rewrite(valuesOf(c, map[string]float64{"model_list.2.litellm_params.timeout": 12.5, "router_settings.allowed_fails": 4}))
	want := strings.NewReplacer("timeout: 45 ", "timeout: 12.5 ", "    - summarize: [chat]\n", "    - summarize: [chat]\n  allowed_fails: 4\n").Replace(string(text))
	if err != nil || string(got) != want {
		t.Errorf("%v\n%s", err, got)
	}
}

func TestAValueThatLiteLLMIgnoresChangesNothing(t *testing.T) {
	c := mustParse(t, litellmConfig("fallbacks: [{a: [b]}]"))
	for allowed, ignored := range map[float64]bool{2: false, 3: true, 4: false} {
		p, err := c.With(valuesOf(c, map[string]float64{"router_settings.allowed_fails": allowed}))
		if err != nil || (p.Hash() == c.Policy.Hash()) != ignored {
			t.Errorf("allowed_fails %g: ignored should be %t: %v", allowed, ignored, err)
		}
	}
}
