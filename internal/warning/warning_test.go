package warning

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func slow(routes ...string) (l List) {
	for _, route := range routes {
		l.Add(Caution.Each("route %q is slow", route))
	}
	return l
}

func TestLikeWarningsNameAFewAndCountTheRest(t *testing.T) {
	for want, list := range map[string]List{
		`route "a" is slow`:                                     slow("a", "a"),
		`route "a" is slow (likewise "b")`:                      slow("a", "b"),
		`route "a" is slow (likewise "b", "c", "d" and 2 more)`: slow("a", "b", "c", "d", "e", "f"),
		"a.csv has 1 (and 1 more like it)":                      {Note.Each("%s has %d", "a.csv", 1), Note.Each("%s has %d", "a.csv", 2)},
		"100%s.csv is empty (likewise %d.csv)":                  {Note.Each("%s is empty", "100%s.csv"), Note.Each("%s is empty", "%d.csv")},
	} {
		if b := list.Brief("", false); !slices.Equal(b.Shown, []string{want}) || len(b.Rest) != len(list)-1 || (b.More != "") != strings.Contains(want, " more") {
			t.Errorf("got %q, want %q", b, want)
		}
	}
}

func TestTheWeightiestAreShownAndNoneIsLost(t *testing.T) {
	list := slow("a", "b")
	for i := range 6 {
		list.Add(Note.Of("note %d", i))
	}
	list = append(list, Serious.Each("route %q is slow", "c"), Grave.Of("wrong"), Note.Of("wrong"))
	b := list.Brief("", false)
	if want := []string{"wrong", `route "c" is slow`, `route "a" is slow (likewise "b")`, "note 0", "note 1"}; !slices.Equal(b.Shown, want) {
		t.Errorf("shown: %q", b.Shown)
	}
	if want := []string{`route "b" is slow`, "note 2", "note 3", "note 4", "note 5"}; !slices.Equal(b.Rest, want) || !strings.HasPrefix(b.More, "4 more warnings") {
		t.Errorf("the rest: %q, %q", b.Rest, b.More)
	}
	if all := list.Brief("", true); len(all.Shown) != 10 || all.Rest != nil || all.More != "" {
		t.Errorf("in full: %q", all)
	}
}

func TestWhatTheSummarySaysIsNotRepeated(t *testing.T) {
	quoted := Grave.Of("the log contradicts it: too many calls")
	quoted.Gist = "too many calls"
	list := append(slow("a", "b"), quoted, Note.Of("other"))
	summary := fmt.Sprintf("In the log, too many calls. Warning: %s.", list[:2].Merged())
	if b := list.Brief(summary, false); !slices.Equal(b.Shown, []string{"other"}) || !slices.Equal(b.Rest, []string{`route "b" is slow`}) {
		t.Errorf("got %q", b)
	}
}

func TestADoubtWeighsByItsShareOfTheRows(t *testing.T) {
	for rows, want := range map[int64]Weight{9: Caution, 10: Serious, 99: Serious, 100: Grave} {
		if got := ByShare(rows, 10_000); got != want {
			t.Errorf("%d rows weigh %d, want %d", rows, got, want)
		}
	}
}
