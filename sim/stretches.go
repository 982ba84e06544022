package sim

import "sort"

// playDrained plays each of the traffic's stretches with every bucket empty at its start.
func (s *replay) playDrained() {
	from := 0
	for _, stretch := range s.Stretches.Read {
		s.advance(stretch.From)
		for _, r := range s.routes {
			if r.quota != nil {
				r.quota.Drain(stretch.From)
			}
		}
		to := sort.Search(len(s.Arrivals), func(i int) bool { return s.Arrivals[i].At >= stretch.To })
		s.play(Span{from, to, 1})
		from = to
	}
}
