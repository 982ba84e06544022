package clickhouse

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/hindcast/hindcast/ingest/remote"
	"github.com/hindcast/hindcast/ingest/sample"
)

const (
	// DefaultMaxRows is the most rows that a server sends for one command, unless the URL's max_rows says otherwise.
	DefaultMaxRows = 4_000_000
	fewestMaxRows  = 10_000
	// chunkRows take a server about a gigabyte to put together.
	chunkRows = 6_000_000
	// mostCallsOfRequest is past any retries. An id with more is that of a job or a session, or stands for none.
	mostCallsOfRequest = 100
	// pilotRows are enough to tell what is slow, and how many spans a call's trace has.
	pilotRows = 2_000_000
)

// MaxRows returns the most rows that a sample may take.
func (t *Table) MaxRows() int64 { return t.maxRows }

// Size returns about how many rows a copy of the hours would have; see [remote.Sampler].
func (t *Table) Size(ctx context.Context, q remote.Query, hours []remote.Hour) (rows int64, err error) {
	for _, h := range hours {
		rows += h.Rows
	}
	if q.Traces == nil || rows == 0 {
		return rows, nil
	}
	s, window := t.selection(q), always
	if q.Start != "" {
		window = s.around(q.From, q.To)
	}
	some := fmt.Sprintf("%s <= %e", luck(s.traceID()), min(pilotRows/float64(rows), 1))
	rest := "FROM " + t.from + " WHERE " + and(window, s.wanted(), s.inTraceOf(and(window, some)))
	err = t.selectNumbers(ctx, []string{"count() / greatest(countIf(" + s.isCall() + "), 1)"}, rest, func(row []float64) {
		rows = int64(float64(rows) * max(row[0], 1))
	})
	return rows, err
}

// drawing is the taking of one sample.
type drawing struct {
	*requests
	chunks []chunk
	drawn  sample.Drawn
	steps  int64
}

// Sample has the cluster add up the table and send a sample of it; see [remote.Sampler].
func (t *Table) Sample(ctx context.Context, q remote.Query, draw remote.Draw, w io.Writer) (*sample.Drawn, error) {
	d := &drawing{requests: &requests{selection: t.selection(q), Draw: draw}}
	var calls, undated int64
	for _, h := range draw.Hours {
		if calls += h.Rows; h.At.IsZero() {
			undated = h.Rows
		}
	}
	if undated > t.maxRows/10 {
		return nil, fmt.Errorf("%d rows have no time in %q that the server can read, so they cannot be sampled; "+
			"name a view that leaves them out, or that gives their start as a DateTime64", undated, q.Start)
	}
	d.chunks, d.drawn.Read = chunksOf(draw.Hours, chunkRows*calls/draw.Size, q.From, q.To), int64(len(draw.Hours))
	if err := d.findSlow(ctx, calls); err != nil {
		return nil, err
	}
	if draw.Purpose == sample.Replay {
		if err := d.chooseStretches(ctx); err != nil {
			return nil, err
		}
	}
	design, err := d.addUp(ctx, undated)
	if err != nil {
		return nil, err
	}
	if err := d.list(ctx, design); err != nil {
		return nil, err
	}
	if planned := d.drawn.Read + design.Rows(); planned > t.maxRows+t.maxRows/4 {
		return nil, fmt.Errorf("a sample of whole requests needs %d rows, since so many rows share a value of %q; "+
			"narrow it with --since and --until, or add max_rows=%[1]d to the URL's parameters", planned, draw.Request)
	}
	return &d.drawn, d.copy(ctx, design.Rates, design.Calibrate(), undated > 0, w)
}

// chunksOf cuts the hours into periods of about so many rows, none shorter than a request may last.
func chunksOf(hours []remote.Hour, rows int64, from, to time.Time) (chunks []chunk) {
	const step = remote.LongestRequest
	var held int64
	for _, h := range hours {
		for at := h.At; !h.At.IsZero() && at.Before(h.At.Add(time.Hour)); at = at.Add(step) {
			if !at.Add(step).After(from) || !to.IsZero() && !at.Before(to) {
				continue
			}
			if len(chunks) == 0 || held >= rows {
				chunks, held = append(chunks, chunk{from: at}), 0
			}
			chunks[len(chunks)-1].to = at.Add(step)
			held += h.Rows/int64(time.Hour/step) + 1
		}
	}
	// A request that began before the first chunk lies outside the time asked for.
	return chunks
}

// eachChunk is one pass over the table, of so many.
func (d *drawing) eachChunk(do func(c chunk) error) error {
	passes := int64(3)
	if d.Purpose == sample.Replay {
		passes++
	}
	for _, c := range d.chunks {
		if err := do(c); err != nil {
			return err
		}
		if d.steps++; d.Progress != nil {
			d.Progress(d.steps, passes*int64(len(d.chunks)))
		}
	}
	return nil
}

// findSlow takes each group's threshold from seconds that are spread over the whole time.
func (d *drawing) findSlow(ctx context.Context, calls int64) error {
	d.slowAbove = map[uint32]float64{}
	quantile := fmt.Sprintf("quantileExact(%g)(h_latency)", sample.SlowLevel)
	some := fmt.Sprintf("intHash32(%s) %% %d = 0", d.clock.second(), max(calls/pilotRows, 1))
	// The shards send the values. On Debian's 18.16, one that sends a quantile's state brings down the server that asked.
	rest := fmt.Sprintf("FROM (SELECT %s AS h_group, toFloat64(%s) AS h_latency FROM %s WHERE %s) GROUP BY h_group ORDER BY count() DESC, h_group LIMIT %d",
		d.group(), d.latency(), d.from, and(d.clock.within(d.From, d.To), some, d.calls(), not(d.troubled())), sample.MostGroups)
	return d.selectNumbers(ctx, []string{"h_group", quantile}, rest, func(row []float64) {
		if d.drawn.Read++; !math.IsNaN(row[1]) {
			d.slowAbove[uint32(row[0])], d.slowElsewhere = row[1], max(d.slowElsewhere, row[1])
		}
	})
}

func (d *drawing) chooseStretches(ctx context.Context) error {
	var counted []sample.Slice
	step := int64(sample.Step.Seconds())
	terms := []string{fmt.Sprintf("intDiv(%s, %d) AS h_step", d.clock.second(), step), "count()", "countIf(" + d.troubled() + ")", "countIf(" + d.slow() + ")"}
	err := d.eachChunk(func(c chunk) error {
		where := and(d.clock.within(c.from, c.to), d.clock.within(d.Since, d.Until), d.wanted(), d.inTraceOf(d.around(c.from, c.to)))
		return d.selectNumbers(ctx, terms, "FROM "+d.from+" WHERE "+where+" GROUP BY h_step ORDER BY h_step", func(row []float64) {
			counted = append(counted, sample.Slice{At: time.Unix(int64(row[0])*step, 0).UTC(), Rows: int64(row[1]), Troubled: int64(row[2]), Slow: int64(row[3])})
		})
	})
	d.drawn.Read += int64(len(counted))
	d.stretches = sample.Stretches(counted, int64(sample.StretchShare*float64(d.maxRows)))
	d.drawn.Stretches = d.stretches
	return err
}

// cellTerms and sumTerms are the columns of [requests.grouped] that make a [sample.Cell] and [sample.Totals].
var (
	cellTerms = []string{"h_group", "h_class", "h_inside"}
	sumTerms  = []string{"h_rows", "h_requests", "h_amount", "h_good", "h_calls"}
)

func cellOf(row []float64) (sample.Cell, sample.Totals) {
	return sample.Cell{Group: uint32(row[0]), Class: sample.Class(row[1]), Inside: row[2] == 1},
		sample.Totals{Units: 1, Rows: row[3], Requests: row[4], Amount: row[5], Good: row[6], Calls: row[7]}
}

// addUp counts every request, and settles what share of each sort to read.
func (d *drawing) addUp(ctx context.Context, undated int64) (*sample.Design, error) {
	const mostCells = 100_000
	terms := slices.Clone(cellTerms)
	for _, term := range sumTerms {
		terms = append(terms, "sum("+term+")")
	}
	// The last sums are the count, and the squares of the calls under each id that is shared.
	terms = append(terms, "count()", fmt.Sprintf("sum(if(h_calls > %d, pow(h_calls, 2), 0))", mostCallsOfRequest))
	cells := map[sample.Cell]sample.Totals{}
	var calls, squares float64
	err := d.eachChunk(func(c chunk) error {
		rest := fmt.Sprintf("FROM %s GROUP BY h_group, h_class, h_inside LIMIT %d", d.grouped(c, always), mostCells)
		err := d.selectNumbers(ctx, terms, rest, func(row []float64) {
			cell, totals := cellOf(row)
			totals.Units, calls, squares = row[len(terms)-2], calls+totals.Calls, squares+row[len(terms)-1]
			cells[cell] = cells[cell].Plus(totals)
			d.drawn.Read++
		})
		if len(cells) >= mostCells {
			return fmt.Errorf("%q has too many values for a workload; map another column to workload, or none", d.Group)
		}
		return err
	})
	if err == nil && len(cells) == 0 {
		err = errors.New("the table lost its rows while it was read; try again")
	}
	// A sample has all of an id's calls or none. This is the error that the luck of that would put in a total.
	const tolerated = 0.02
	if d.drawn.SharedIDs = squares > 0; err == nil && math.Sqrt(squares*float64(d.Size)/float64(d.maxRows)) > tolerated*calls {
		err = fmt.Errorf("no sample would be fair, since so many rows share a value of %q; name a view that gives each request an id of its own, "+
			"or narrow it with --since and --until, or add max_rows=%d to the URL's parameters", d.Request, d.Size)
	}
	design := sample.NewDesign(cells, d.maxRows-d.drawn.Read-undated)
	design.Describe(&d.drawn)
	return design, err
}

// list gets the requests that will stand for others, so that their weights are known before their rows come.
func (d *drawing) list(ctx context.Context, design *sample.Design) error {
	// A key does not fit a float, so it comes in halves.
	terms := slices.Concat(cellTerms, sumTerms, []string{"bitShiftRight(h_key, 32)", "toUInt32(h_key)"})
	var thinned []string
	for _, class := range sample.Thinned {
		thinned = append(thinned, fmt.Sprintf("h_class = %d AND %s < 1", class, byGroup("h_group", design.Rates.ByGroup[class], design.Rates.Rest[class])))
	}
	return d.eachChunk(func(c chunk) error {
		return d.selectNumbers(ctx, terms, d.picked(c, design.Rates)+" AND ("+or(thinned...)+")", func(row []float64) {
			cell, totals := cellOf(row)
			design.Add(sample.Unit{Chunk: c.from.Unix(), Key: uint64(row[8])<<32 | uint64(row[9])}, cell, totals)
			d.drawn.Read++
		})
	})
}

// copy writes the rows of the chosen requests, each with the share of its like that was read.
func (d *drawing) copy(ctx context.Context, rates sample.Rates, shares map[sample.Unit]float64, undated bool, w io.Writer) error {
	out := csv.NewWriter(w)
	if err := out.Write(append(d.names(), remote.ShareColumn)); err != nil {
		return err
	}
	err := d.eachChunk(func(c chunk) error {
		where := and(d.owns(c), fmt.Sprintf("%s GLOBAL IN (SELECT h_key %s)", d.key(), d.picked(c, rates)))
		return d.selectRows(ctx, append(d.terms(), d.key()), "FROM "+d.from+" WHERE "+where, func(row []string) error {
			last := &row[len(row)-1]
			key, err := strconv.ParseUint(*last, 10, 64)
			if err != nil {
				return errNoRow
			}
			if share, thinned := shares[sample.Unit{Chunk: c.from.Unix(), Key: key}]; thinned {
				*last = strconv.FormatFloat(share, 'e', -1, 64)
			} else {
				*last = "1"
			}
			d.drawn.Read++
			return out.Write(row)
		})
	})
	if err == nil && undated {
		all := d.Table.selection(d.OnlyUndated())
		err = d.selectRows(ctx, append(d.terms(), "1"), "FROM "+d.from+" WHERE "+all.rows(), func(row []string) error {
			d.drawn.Read++
			return out.Write(row)
		})
	}
	out.Flush()
	return errors.Join(err, out.Error())
}
