package model

import (
	"math"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/routing"
)

// server is what is known of the machine behind a route. The routes of one limits.pool share it.
type server struct {
	routes []*route
	// pools is empty unless its latency follows its load. The first is the likeliest.
	pools []Pool
	// levels, like pools, is how much work its calls are under each, as a multiple of that under the first.
	levels   []float64
	tightest Pool
	// fullest is the share of its places that were taken in its busiest stretch, and stated whether a policy gave their number.
	fullest float64
	stated  bool
	// fewest is about the fewest calls that it was seen to serve at once.
	fewest int
	// ranOn is the share of its calls that were cut and ran on.
	ranOn float64
	// cutsUnexplained is set when many calls were cut in its queue, which an outage would explain as well as calls that ran on.
	cutsUnexplained bool
	// overtaken is set when its answers came sooner than its stated places allow.
	overtaken bool
	// suspect is set when the log hints at a pool, whether or not it shows one.
	suspect bool
}

// ownTimes holds, by attempt, its latency and time to first token with the load's part taken out.
type ownTimes struct {
	latencyMS, ttftMS []float32
	// wholeMS holds the work of the cut calls that ran on, as their server's other calls suppose it.
	wholeMS map[uint32]float32
}

// timesOf returns an attempt's own latency and time to first token, under one of its route's pools.
func (m *Model) timesOf(attempt uint32, pool int) (latencyMS, ttftMS float32) {
	a := &m.trace.Attempts[attempt]
	latencyMS, ttfts := a.LatencyMS, m.trace.TTFTMS
	if m.own != nil && m.routes[a.Route].server.pools != nil {
		latencyMS, ttfts = m.own[pool].latencyMS[attempt], m.own[pool].ttftMS
	}
	if ttfts == nil {
		return latencyMS, float32(math.NaN())
	}
	return latencyMS, ttfts[attempt]
}

// fitServers finds the routes whose latency follows their load, and takes that load out of their calls.
// The rest of the model is then fitted to what each call was by itself, and a replay adds the new load.
func (m *Model) fitServers() {
	var servers []*server
	named := map[string]*server{}
	for _, r := range m.routes {
		if r.server = named[r.limits.Pool]; r.server == nil {
			r.server = new(server)
			if servers = append(servers, r.server); r.limits.Pool != "" {
				named[r.limits.Pool] = r.server
			}
		}
		r.server.routes = append(r.server.routes, r)
	}
	for _, v := range servers {
		calls := v.routes[0].calls
		for _, r := range v.routes[1:] {
			calls = mergeCalls(slices.Clip(calls), r.calls)
		}
		stays, held := m.staysOf(calls)
		for _, r := range v.routes {
			r.seen = m.loadOf(r.calls)
		}
		m.fitServer(v, calls, stays, held)
		for _, r := range v.routes {
			// From here on these are in the pools, where a candidate's other figures replace them.
			r.limits.Concurrency, r.limits.Queue, r.limits.KeepsCutCalls = 0, nil, nil
			r.calls = slices.DeleteFunc(r.calls, func(c call) bool { return m.notes[c.attempt].refused })
		}
	}
}

func (m *Model) fitServer(v *server, calls []call, stays []stay, held []int32) {
	limits, atOnce := v.routes[0].limits, 0.0
	for _, r := range v.routes {
		atOnce = max(atOnce, r.seen.AtOnce)
	}
	v.tightest = Pool{Places: max(int(math.Ceil(atOnce)), 1), Refusal: routing.Overload}
	var s *poolSample
	// A sample of the traffic does not show how many calls ran at once.
	if len(stays) > 0 && m.trace.Weight == nil {
		s = m.sampleServer(stays, held)
	}
	if s == nil || len(s.blocks) == 0 {
		if v.tightest.Pace = (guessedPool{slope: float64(index(m.trace.Weight == nil))}).pace(); limits.Concurrency > 0 {
			v.pools, v.stated = []Pool{Pool{Refusal: routing.Overload}.With(limits)}, true
			m.keepOwnTimes(v, stays, []guessedPool{{}})
		}
		return
	}
	peak := int(slices.Max(held)) + 1
	best := m.findPool(v, s, peak)
	pool := Pool{Refusal: routing.Overload, KeepsCut: limits.KeepsCutCalls}
	if m.findRoom(v, calls, &best, &pool, peak); best.places == 0 && best.slope == 0 {
		return
	}
	// A server is often fullest in an incident, whose slowness must not pass for its pace or for a wait.
	s = s.finely()
	free := !v.stated && pool.Queue == nil && best.places > 0
	if s.expect(best.guessedPool); free {
		best = s.climbPlaces(s.try(best.guessedPool), peak)
	}
	if pool.KeepsCut == nil && shareCut(stays, held, 0) > manyCut { // a few cuts come with an incident, and tell nothing
		if pool.KeepsCut = s.findKeepsCut(best.guessedPool); routing.Or(pool.KeepsCut, false) {
			best.keepsCut = true
		}
	}
	v.cutsUnexplained = pool.KeepsCut == nil && best.places > 0 && shareCut(stays, held, best.places) > manyCut
	s.expect(best.guessedPool)
	best, v.fewest = s.bend(s.climbSlope(s.try(best.guessedPool), 0.09, 0.01)), s.servedAt(rarelyFewer, max(best.span-1, 1))
	m.expectWork(stays, s.expect(best.guessedPool))
	guesses := s.likelyPools(s.try(best.guessedPool), peak, free)
	for _, g := range guesses {
		pool.Places, pool.Pace = g.places, g.pace()
		v.pools = append(v.pools, pool)
	}
	m.keepOwnTimes(v, stays, guesses)
	v.fullest = fullest(stays, best.places)
}

// findPool returns the pool that explains the sample, or one with neither places nor a slope.
func (m *Model) findPool(v *server, s *poolSample, peak int) triedPool {
	const sureOfSlope, noticeable, bound = 3.5, 0.05, 2 // in standard errors; a slowdown; in standard errors
	r := v.routes[0]
	none := guessedPool{span: peak, keepsCut: routing.Or(r.limits.KeepsCutCalls, false)}
	s.expect(none)
	idle, arrivals := s.try(none), s.slowdownByArrivals()
	v.tightest.Pace = guessedPool{slope: min(max(arrivals.mean+bound*arrivals.sd, 0), 1)}.pace()
	v.suspect = arrivals.mean > bound*arrivals.sd
	slows := arrivals.mean > sureOfSlope*arrivals.sd && arrivals.mean*float64(peak-1) > noticeable

	queued := none
	queued.places = s.fewestPlaces(peak)
	queued.span = queued.places
	best := idle
	if first := s.climbPlaces(s.try(queued), peak); slows || first.fit > idle.fit+worthALook {
		free := s.settle(none, peak, false)
		limited := s.settle(first.guessedPool, peak, true)
		queues := limited.places < peak && !s.onTimer() && limited.fit > max(free.fit, idle.fit)+sureOfPlaces
		if fine := s.finely(); limited.places < peak && !slows { // the arrivals do not vouch for it, so it may be a short incident
			gain := fine.likelihood(limited.guessedPool) - max(fine.likelihood(free.guessedPool), fine.likelihood(none))
			if queues = queues && gain > worthALook; gain > worthAnOption {
				v.suspect, v.tightest.Places = true, min(limited.places, v.tightest.Places)
			}
		}
		switch {
		case queues:
			best = s.flatten(limited)
		case slows:
			best, v.tightest.Places = free, min(limited.places, v.tightest.Places)
		}
	}
	stated := r.limits.Concurrency
	if stated == 0 || stated == best.places {
		v.stated = stated > 0
		return best
	}
	// Clocks let a few answers seem to pass the queue.
	const strays, few = 0.02, 3 // of the calls that must wait; calls
	waiting := 0.0
	for _, others := range s.held {
		waiting += float64(index(int(others) >= stated))
	}
	tooFew, tooMany := s.overtaking(stated)*float64(len(s.held)) > max(strays*waiting, few), best.places > 0 && stated > best.places
	if r.loggedLimits.Concurrency == 0 && (tooFew || best.places > 0) {
		return best // a candidate supposes another server than the log's
	}
	if v.overtaken = tooFew; tooFew || tooMany {
		m.warnf(warning.Serious, "route %q: its limits.concurrency is %d, but the log shows %s; predictions keep to the policy, so correct it if that is wrong", r.name, stated, placesText(best.places, peak))
	}
	g := best.guessedPool
	g.places, g.span, v.stated = stated, min(stated, peak), true
	return s.settle(g, peak, false)
}

// manyCut is a share of a server's calls: half of those that decide p99.
const manyCut = 0.005

// shareCut returns the share of the stays that found at least so many others held, and were cut.
func shareCut(stays []stay, held []int32, others int) float64 {
	var cut moments
	for i := range stays {
		cut.add(float64(index(stays[i].cut && int(held[i]) >= others)))
	}
	return cut.mean()
}

// findKeepsCut tells whether cut calls run on. It returns nil where the log does not show that.
//
// Nobody saw such calls end, and in a long queue the errors of guessing that add up until a server that
// stops them looks likelier, whatever the truth. So the test is whether they run on at all.
func (s *poolSample) findKeepsCut(stopping guessedPool) *bool {
	running := stopping
	running.keepsCut, running.briefly = true, true
	switch gain := s.likelihood(running) - s.likelihood(stopping); {
	case gain > sureOfPlaces:
		return new(true)
	case gain < -2*sureOfPlaces: // this answer ends all doubt, so it must be the surer
		return new(false)
	}
	return nil
}

// keepOwnTimes stores the stays' own times under each pool.
func (m *Model) keepOwnTimes(v *server, stays []stay, pools []guessedPool) {
	var times []unloaded
	for i, g := range pools {
		if i == len(m.own) {
			own := ownTimes{make([]float32, len(m.trace.Attempts)), slices.Clone(m.trace.TTFTMS), map[uint32]float32{}}
			for j, a := range m.trace.Attempts {
				own.latencyMS[j] = a.LatencyMS
			}
			m.own = append(m.own, own)
		}
		own, work, ranOn := m.own[i], shortestMS, 0.0
		times = unload(stays, g, times)
		for j, x := range stays {
			own.latencyMS[x.attempt], work = float32(max(times[j].work, shortestMS)), work+times[j].work
			if x.cut && g.keepsCut {
				own.wholeMS[x.attempt], ranOn = float32(max(times[j].whole, shortestMS)), ranOn+1
			}
			if known(x.token) {
				own.ttftMS[x.attempt] = float32(max(times[j].token, shortestMS))
			}
		}
		v.levels, v.ranOn = append(v.levels, work), ranOn/float64(max(len(stays), 1))
	}
	for i := range slices.Backward(v.levels) {
		v.levels[i] /= v.levels[0]
	}
}

// ownServer reports whether a provider's name is that of a server which teams run themselves.
func ownServer(provider string) bool {
	provider = strings.ToLower(provider)
	return slices.ContainsFunc([]string{"vllm", "llama.cpp", "llamacpp", "llamafile", "ollama", "sglang", "tgi", "triton", "lm_studio", "lmstudio", "self-hosted"},
		func(name string) bool { return strings.Contains(provider, name) })
}
