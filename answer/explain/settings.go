package explain

import (
	"slices"
	"strings"

	"github.com/hindcast/hindcast/gateway/known"
	"github.com/hindcast/hindcast/routing"
)

// checkClasses finds failures that stop when they should go on, and the reverse.
func (s *subject) checkClasses() {
	first := s.firstStep()
	if first < 0 {
		return
	}
	hang, _ := s.rehearse(routing.Timeout, shortestWaits)
	recovers := s.firstFallback() > 0 || s.mostAttempts(first) > 1
	stops := !s.RetryFor(first).On().Has(routing.Timeout) && (!s.Fallback.On().Has(routing.Timeout) || len(s.Chain) == 1)
	if len(hang.Calls) == 1 && recovers && hang.DecidedAt < hang.Ends() && s.Chain[first].Timeout > 0 && stops {
		key, way := "fallback.classes", "add timeout to fallback.classes"
		if s.firstFallback() < 0 {
			key, way = stepKey(first)+".timeout", "add timeout to retry.classes, or add a fallback"
		}
		s.flag(TimeoutStops, key, "a call that is cut after %s is neither retried nor sent to a fallback%s", spell(s.Chain[first].Timeout), s.advice(TimeoutStops, way))
	}

	var retried, passedOn routing.ClassSet
	for _, class := range []routing.Class{routing.Ambiguous, routing.InvalidRequest, routing.Auth, routing.Refusal} {
		// Sending a lost call again is a fault only where the contract could say that it is safe, and does not.
		if class == routing.Ambiguous && (s.Contract.SideEffectFree || s.Gateway != "") {
			continue
		}
		r, _ := s.rehearse(class, shortestWaits)
		if fellBack(r) {
			passedOn |= routing.SetOf(class)
		}
		// Another member of a group has another key.
		if len(r.Calls) > 1 && r.Calls[1].Kind == routing.Retry && (class != routing.Auth || len(s.usable(first)) == 1) {
			retried |= routing.SetOf(class)
		}
	}
	if passedOn != 0 {
		s.flag(TerminalGoesOn, "fallback.classes", "failures that should stop fall back: %s%s", harms(passedOn), s.advice(TerminalGoesOn, "take them out of fallback.classes"))
	}
	if retried != 0 {
		s.flag(TerminalGoesOn, "retry.classes", "failures that should stop are retried: %s", harms(retried))
	}
}

var harmOf = map[routing.Class]string{
	routing.Ambiguous:      "may run twice",
	routing.InvalidRequest: "fails everywhere",
	routing.Auth:           "hides a dead key",
	routing.Refusal:        "gets round a safety block",
}

func harms(classes routing.ClassSet) string {
	var parts []string
	for _, class := range classes.List() {
		parts = append(parts, class.String()+" ("+harmOf[class]+")")
	}
	return strings.Join(parts, ", ")
}

// checkSettings finds settings that can never take effect, and retries on top of retries.
func (s *subject) checkSettings() {
	for i := range s.Chain {
		s.checkStacking(i)
		if s.Gateway == "" && s.explore().started[i] {
			s.checkStep(i)
		}
	}
	s.checkLoggedAttempts()
	if s.Hedge == nil || s.firstStep() < 0 {
		return
	}
	if r, st := s.rehearse(routing.Timeout, shortestWaits); len(r.Calls) == 1 || len(r.Calls) > 1 && r.Calls[1].Kind != routing.Hedge {
		why := "there is no other step to run"
		if cut := r.Calls[0].CutAt.Sub(r.Arrival); *s.Hedge.After >= cut {
			why = "the first attempt is cut after " + spell(cut)
		} else if reason, passed := st.passed[s.firstStep()+1]; passed {
			why = reason.String()
		}
		s.flag(IgnoredSetting, "hedge", "the hedge never starts: %s", why)
	}
}

func (s *subject) checkStep(i int) {
	step, key := s.Chain[i], stepKey(i)
	if step.Retries > 0 && s.RetryFor(i).On() == 0 {
		s.flag(IgnoredSetting, key+".retries", "retries are never made, since retry.classes is empty")
	}
	if limit := s.Contract.Deadline; limit > 0 && step.Timeout > limit {
		s.flag(IgnoredSetting, key+".timeout", "the timeout of %s is never reached inside the %s deadline", spell(step.Timeout), spell(limit))
	}
	if !step.UntilFirstToken && step.Timeout > 0 && step.FirstTokenTimeout > step.Timeout {
		s.flag(IgnoredSetting, key+".first_token_timeout", "first_token_timeout is longer than the step's timeout, which comes first")
	}
}

// checkStacking finds retries on a route that is itself a gateway.
func (s *subject) checkStacking(i int) {
	for _, r := range s.usable(i) {
		below := slices.IndexFunc(known.Gateways.Names(), func(name string) bool {
			return strings.Contains(strings.ToLower(r.Provider+" "+r.URL), name)
		})
		if attempts := s.mostAttempts(i); below >= 0 && attempts > 1 {
			s.flag(StackedRetries, stepKey(i)+".retries", "%s goes through %s, which can retry each of these %d attempts; let one layer own retries",
				r.Name, known.Gateways.Names()[below], attempts)
		}
	}
}

// checkLoggedAttempts finds requests in the log that made more attempts than the policy can.
func (s *subject) checkLoggedAttempts() {
	allowed, over, most := s.worst().Attempts, 0, 0
	for _, i := range s.traffic.requests {
		if n := int(s.log.Requests[i].Count); n > allowed {
			over, most = over+1, max(most, n)
		}
	}
	if over > 0 {
		s.flag(StackedRetries, "max_attempts", "this policy makes at most %d attempts, yet %d of the log's requests made more, up to %d; "+
			"if it wrote the log, a client or SDK retries too", allowed, over, most)
	}
}
