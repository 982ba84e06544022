package cmd

import (
	"slices"
	"testing"
)

func TestNamesAreTakenAsTyped(t *testing.T) {
	for text, want := range map[string][]string{
		`a "b"`: {`a "b"`}, `"a",b's`: {`"a"`, `b's`}, `"a,b",c`: {"a,b", "c"}, `5",6"`: {`5"`, `6"`}, "": nil,
	} {
		if got := splitNames(text); !slices.Equal(got, want) || joinNames(got) != text {
			t.Errorf("%s gave %q, and then %s", text, got, joinNames(got))
		}
	}
}
