package model

import (
	"slices"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// Scaled returns the model with its arrivals multiplied. The two share all that was fitted.
func (m *Model) Scaled(factor float64) (*Model, error) {
	scaled := *m
	return &scaled, scaled.buildTraffic(factor)
}

// buildTraffic lists the requests to replay.
func (m *Model) buildTraffic(factor float64) error {
	m.traffic, m.origin = Traffic{Groups: m.trace.Groups, Tick: m.trace.tick(), Stretches: m.trace.Stretches, Stratum: m.trace.Stratum}, nil
	t := &m.traffic
	for _, r := range m.routes {
		t.Routes = append(t.Routes, m.factsOf(r))
	}
	m.shareFacts(t.Routes)
	n := len(m.trace.Requests)
	var clones []clone
	if factor != 1 || m.trace.Weight != nil || m.resends != nil {
		var err error
		if clones, err = m.cloneRequests(factor); err != nil {
			return err
		}
		if factor != 1 || m.trace.Weight != nil {
			t.Sampled = n - m.resent()
		}
		n, m.origin = len(clones), make([]uint32, len(clones))
	}
	t.Arrivals = make([]Arrival, n)
	// Thinned traffic has gaps in its sessions.
	if m.caches != nil && m.caches.held != nil && factor >= 1 {
		t.Sessions, t.Session, t.Held = m.caches.sessions, make([]uint32, n), make([]float32, n)
	}
	if !m.byCost {
		t.OutputTokens = make([]float32, n)
	}
	if m.trace.TTFTMS != nil {
		t.TTFT = make([]time.Duration, n)
	}
	states := make([]cursor, len(m.routes))
	for i, r := range m.routes {
		states[i].path = r.likeliest
	}
	for i := range t.Arrivals {
		c := clone{request: uint32(i)}
		if m.origin != nil {
			c = clones[i]
			m.origin[i] = c.request
		} else {
			c.at = m.trace.Requests[i].Arrival
		}
		m.addArrival(i, c, states)
	}
	if t.Stretches != nil && m.origin != nil {
		t.Stratum = make([]uint32, n)
		for i, request := range m.origin {
			t.Stratum[i] = m.trace.Stratum[request]
		}
	}
	t.spreadMonths(m.trace.Months)
	return nil
}

func (m *Model) factsOf(r *route) RouteFacts {
	return RouteFacts{
		Name: r.name, Limits: r.limits, Metering: r.metering, RefusalLatency: r.refusalLatency, refusals: r.refusals,
		Pools: r.server.pools, Seen: r.seen, Tightest: r.server.tightest, Finite: r.server.pools != nil || r.server.suspect || ownServer(r.provider),
		CacheTTL: r.cacheTTL, Unwatched: r.unwatched.blind,
	}
}

// tick returns the step of the log's clock: a second, or else a millisecond, which no gateway's timers beat.
func (t *Trace) tick() time.Duration {
	if slices.ContainsFunc(t.Requests, func(r Request) bool { return r.Arrival%routing.Time(time.Second) != 0 }) {
		return time.Millisecond
	}
	return time.Second
}

func (m *Model) addArrival(i int, c clone, states []cursor) {
	t, logged, attempts := &m.traffic, &m.trace.Requests[c.request], m.trace.AttemptsOf(int(c.request))
	a := &t.Arrivals[i]
	*a = Arrival{
		At: c.at, InputTokens: float32(orZero(m.inputOf(c.request))), Group: logged.Group,
		Instance: uint16(mix(uint64(i))), Route: NoPromise, Stream: logged.Stream, Cloned: c.copy,
	}
	if m.trace.Instance != nil {
		a.Instance = m.trace.Instance[c.request]
	}
	if logged.CacheHit || m.trace.failsEarly(int(c.request)) { // neither reaches the engine
		a.Route, a.Latency = FromCache, Duration(float32(orZero(float64(logged.LatencyMS))))
		return
	}
	if t.OutputTokens != nil {
		t.OutputTokens[i] = float32(orZero(float64(m.size[c.request])))
	}
	setSparse(&t.Deadline, len(t.Arrivals), i, m.patienceOf(c.request))
	hangUp, _ := m.hangUpOf(c.request)
	setSparse(&t.HangUp, len(t.Arrivals), i, hangUp)
	setSparse(&t.WaitsOnce, len(t.Arrivals), i, m.workloads[m.workloadFor(c.request)].hangUp.overall)
	if t.Session != nil && !c.copy && len(attempts) > 0 {
		t.Held[i] = m.caches.held[logged.First]
	}
	if t.Session != nil && !c.copy {
		t.Session[i] = m.sessionOf(c.request)
	}
	setSparse(&t.Overhead, len(t.Arrivals), i, overheadOf(logged, attempts))
	if len(attempts) == 0 || attempts[0].Class != routing.Accepted {
		return
	}
	first := &attempts[0]
	if s := &states[first.Route]; c.at != logged.Arrival && s.at(logged.Arrival) != s.at(c.at) {
		return
	}
	var reply Reply
	m.billLogged(c.request, logged.First, &reply)
	a.Route, a.Latency, a.CostUSD = int16(first.Route), Duration(first.LatencyMS), float32(reply.CostUSD)
	if reply.OutputTokens > 0 {
		t.OutputTokens[i] = float32(reply.OutputTokens)
	}
	if t.TTFT != nil && m.trace.TTFTMS[logged.First] > 0 {
		t.TTFT[i] = Duration(m.trace.TTFTMS[logged.First])
	}
}

// setSparse sets a value in a column that is only made once it has a value to hold.
func setSparse[T comparable](column *[]T, length, i int, value T) {
	if value != *new(T) {
		if *column == nil {
			*column = make([]T, length)
		}
		(*column)[i] = value
	}
}

// overheadOf returns the time that the gateway itself took, before the first attempt and after the accepted one.
func overheadOf(r *Request, attempts []Attempt) time.Duration {
	if len(attempts) == 0 {
		return 0
	}
	ms := attempts[0].StartMS
	if i := slices.IndexFunc(attempts, func(a Attempt) bool { return a.Class == routing.Accepted }); i >= 0 && known(r.LatencyMS) {
		ms += max(r.LatencyMS-attempts[i].StartMS-attempts[i].LatencyMS, 0)
	}
	if Duration(ms) <= sameMoment {
		return 0
	}
	return Duration(ms)
}
