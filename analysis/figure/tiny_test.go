package figure

import (
	"maps"
	"strconv"
	"testing"
)

func TestTinyWorkloadsNeverAddUpToMuch(t *testing.T) {
	if tiny := Tiny(map[string]float64{"chat": 9000, "batch": 800, "probe": 20}); !maps.Equal(tiny, map[string]bool{"probe": true}) {
		t.Errorf("got %v", tiny)
	}
	many := map[string]float64{}
	for i := range 100 {
		many[strconv.Itoa(i)] = 10
	}
	if tiny := Tiny(many); len(tiny) != 0 {
		t.Errorf("among equals: %v", tiny)
	}
	if many["chat"] = 1000; len(Tiny(many)) != 10 {
		t.Errorf("in a long tail: %v", Tiny(many))
	}
}
