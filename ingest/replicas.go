package ingest

import "slices"

// replicas has the time that each origin covers, if the log's files are those of replicas that count their own ids.
type replicas map[int64]period

// findReplicas looks for ids that were answered in each of two files that run at the same time.
func findReplicas(ids [][]idRow) replicas {
	files := replicas{}
	for _, rows := range ids {
		for i := range rows {
			if r := &rows[i]; r.start != noStart {
				span, known := files[r.origin]
				if !known {
					span = never
				}
				files[r.origin] = span.with(period{r.start, r.start})
			}
		}
	}
	if len(files) < 2 {
		return nil
	}
	witnesses := 0
	for _, rows := range ids {
		if files.bothAnswer(splitReused(rows, idHabits{})) {
			witnesses++
		}
	}
	const oneIn = 10 // of the ids in doubt; fewer may be a caller's slips
	if witnesses*oneIn < len(ids) {
		return nil
	}
	return files
}

// bothAnswer reports whether the requests of an id each lie in one file, and two were answered side by side.
func (f replicas) bothAnswer(requests []*idRequest) bool {
	var both bool
	var last *idRow
	for _, q := range requests {
		if slices.ContainsFunc(q.rows, func(r *idRow) bool { return r.origin != q.rows[0].origin }) {
			return false
		}
		if q.answer != nil {
			both, last = both || last != nil && f.sideBySide(last, q.answer), q.answer
		}
	}
	return both
}

// sideBySide reports whether the rows are of two replicas that only their files tell apart.
// A file and the one that it was rotated to hardly overlap.
func (f replicas) sideBySide(r, other *idRow) bool {
	if r.origin == other.origin || r.instance != 0 && other.instance != 0 {
		return false
	}
	a, knowsA := f[r.origin]
	b, knowsB := f[other.origin]
	overlap := min(a.last, b.last) - max(a.first, b.first)
	return knowsA && knowsB && overlap >= min(maxGap, (a.last-a.first)/2, (b.last-b.first)/2)
}
