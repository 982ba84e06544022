package figure

import (
	"encoding/json"
	"math"
	"testing"
)

func TestUnknownIsNullInJSON(t *testing.T) {
	data, err := json.Marshal(Figure{1.0 / 3, math.NaN(), math.Inf(1)})
	if want := `{"value":0.333333333,"low":null,"high":null}`; err != nil || string(data) != want {
		t.Fatalf("got %s, %v; want %s", data, err, want)
	}
	var f Figure
	if err := json.Unmarshal(data, &f); err != nil || !f.Known() || Number(f.Low).Known() {
		t.Errorf("read back as %v, %v", f, err)
	}
}

func TestSpread(t *testing.T) {
	// Student's t for three draws is 2.920, and their standard deviation here is 1.
	for extra, half := range map[float64]float64{0: 3.372, 2: 4.711} {
		if f := Spread([]float64{9, 10, 11}, extra); f.Value != 10 || Significant(f.High-10, 4) != half || Significant(10-f.Low, 4) != half {
			t.Errorf("with %v extra: %v, want 10 ± %v", extra, f, half)
		}
	}
	if f := Spread([]float64{7}, 1); f.Value != 7 || !math.IsNaN(f.Low) || !math.IsNaN(f.High) {
		t.Errorf("one draw: %v, want 7 with no interval", f)
	}
}
