package sim

import "github.com/hindcast/hindcast/routing"

// queue is a min-heap of what happens next. It is written out because
// container/heap would box every event.
type queue []event

type event struct {
	at      routing.Time
	request int32 // breaks ties, so that the order never depends on the heap's history
	flight  int32
}

func (e event) before(other event) bool {
	return e.at < other.at || e.at == other.at && e.request < other.request
}

// next returns the time of the earliest event, or Never.
func (q queue) next() routing.Time {
	if len(q) == 0 {
		return routing.Never
	}
	return q[0].at
}

func (q *queue) push(e event) {
	*q = append(*q, e)
	heap := *q
	i := len(heap) - 1
	for ; i > 0 && e.before(heap[(i-1)/2]); i = (i - 1) / 2 {
		heap[i] = heap[(i-1)/2]
	}
	heap[i] = e
}

// pop removes the earliest event.
func (q *queue) pop() {
	last := len(*q) - 1
	e := (*q)[last]
	if *q = (*q)[:last]; last > 0 {
		q.replace(e)
	}
}

// replace puts e in the place of the earliest event.
func (q queue) replace(e event) {
	i := 0
	for child := 1; child < len(q); i, child = child, 2*child+1 {
		if child+1 < len(q) && q[child+1].before(q[child]) {
			child++
		}
		if !q[child].before(e) {
			break
		}
		q[i] = q[child]
	}
	q[i] = e
}
