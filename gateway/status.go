package gateway

import (
	"slices"

	"github.com/hindcast/hindcast/routing"
)

// Gateways act on HTTP statuses and the engine on classes. statusesOf gives the
// statuses that stand for each class. Timeouts are left to each gateway, since
// none treats its own as it treats a provider's 504.
var statusesOf = [routing.NumClasses][]int{
	routing.Transport:      {502},
	routing.Overload:       {500, 503},
	routing.RateLimit:      {429},
	routing.Incompatible:   {400},
	routing.InvalidRequest: {400},
	routing.Refusal:        {400},
	routing.Auth:           {401},
}

// anyError is every failure that a gateway can see. An answer that fails the caller's validation is a 200.
var anyError = routing.SetOf(routing.Transport, routing.Overload, routing.RateLimit, routing.Timeout,
	routing.Incompatible, routing.Ambiguous, routing.InvalidRequest, routing.Auth, routing.Refusal)

// networkErrors have no status.
var networkErrors = routing.SetOf(routing.Transport, routing.Ambiguous)

// statusList reads a list of statuses.
func (r *reader) statusList(n *node) []int {
	var statuses []int
	for _, item := range n.list() {
		statuses = append(statuses, r.count(item, 0))
	}
	return statuses
}

// classesOf returns the classes that the statuses given at n stand for.
func (r *reader) classesOf(statuses []int, n *node) routing.ClassSet {
	var classes routing.ClassSet
	for class, own := range statusesOf {
		listed := func(status int) bool { return slices.Contains(statuses, status) }
		if !slices.ContainsFunc(own, listed) {
			continue
		}
		classes |= 1 << class
		for _, status := range own {
			if !listed(status) {
				r.note(NotModelled, n, "%d is left out, but is simulated like the rest of class %s", status, routing.Class(class))
			}
		}
	}
	return classes
}

// statusesFor returns the statuses to list so that a gateway acts on the classes and on no others.
func statusesFor(classes routing.ClassSet) []int {
	statuses := []int{}
	for _, class := range classes.List() {
		statuses = append(statuses, statusesOf[class]...)
	}
	for _, other := range (anyError &^ classes).List() {
		statuses = slices.DeleteFunc(statuses, func(status int) bool { return slices.Contains(statusesOf[other], status) })
	}
	for class, more := range map[routing.Class]int{routing.Overload: 529, routing.Timeout: 504} {
		if classes.Has(class) {
			statuses = append(statuses, more)
		}
	}
	slices.Sort(statuses)
	return slices.Compact(statuses)
}
