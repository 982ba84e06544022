package ingest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

func TestSplitTraces(t *testing.T) {
	// Each row is "trace route start end how", in seconds. A request is shown as the places of its rows.
	for name, c := range map[string]struct{ rows, want string }{
		"an answer closes a request":  {"s a 0 1 fail, s a 2 3 ok, s a 4 5 ok", "[0 1] [2]"},
		"overlapping calls are apart": {"s a 0 5 fail, s a 1 2 fail, s a 2.5 3 ok, s a 6 7 ok", "[0 3] [1 2]"},
		"a long silence ends one":     {"s a 0 1 fail, s a 500 501 ok", "[0] [1]"},
		"traces never mix":            {"s a 0 1 fail, t a 2 3 ok", "[0] [1]"},
		"a stray joins the request that began on its fallback": {
			"s a 0 0 cooldown, s b 0.01 1 ok, t a 5 5 cooldown, u a 5.01 6 ok, v b 5.02 6 ok", "[0 1] [3] [2 4]"},
		"a stray at the end of a cooldown joins a call of its route": {
			"s a 0 0 cooldown, s b 0.01 1 ok, t a 5 5 cooldown, u a 5.1 6 ok", "[0 1] [2 3]"},
		"without a fallback a rejection is a request": {"t a 5 5 cooldown, u a 5.1 6 ok", "[0] [1]"},
	} {
		var rows []tracedRow
		for i, text := range strings.Split(c.rows, ", ") {
			r := tracedRow{id: int64(i)}
			var start, end float64
			var how string
			_, err := fmt.Sscan(text, &r.trace, &r.route, &start, &end, &how)
			testkit.Check(t, err)
			r.start, r.end, r.accepted, r.cooldown = int64(start*1e6), int64(end*1e6), how == "ok", how == "cooldown"
			rows = append(rows, r)
		}
		var got []string
		for _, chain := range splitTraces(rows) {
			var ids []int64
			for _, r := range chain.rows {
				ids = append(ids, r.id)
			}
			got = append(got, fmt.Sprint(ids))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: %v, want %s", name, got, c.want)
		}
	}
}
