package gateway

import (
	"fmt"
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

// AnyError is every failure that a gateway can see. An answer that fails the caller's validation is a 200.
var AnyError = routing.SetOf(routing.Transport, routing.Overload, routing.RateLimit, routing.Timeout,
	routing.Incompatible, routing.Ambiguous, routing.InvalidRequest, routing.Auth, routing.Refusal)

// NetworkErrors have no status.
var NetworkErrors = routing.SetOf(routing.Transport, routing.Ambiguous)

// StatusList reads a list of statuses.
func (r *Reader) StatusList(n *Node) []int {
	var statuses []int
	for _, item := range n.List() {
		statuses = append(statuses, r.Count(item, 0))
	}
	return statuses
}

// ClassesOf returns the classes that the statuses given at n stand for.
func (r *Reader) ClassesOf(statuses []int, n *Node) routing.ClassSet {
	var classes routing.ClassSet
	for class, own := range statusesOf {
		listed := func(status int) bool { return slices.Contains(statuses, status) }
		if !slices.ContainsFunc(own, listed) {
			continue
		}
		classes |= 1 << class
		for _, status := range own {
			if !listed(status) {
				r.Note(NotModelled, n, "%d is left out, but is simulated like the rest of class %s", status, routing.Class(class))
			}
		}
	}
	r.watchClassless(statuses, classes, n)
	return classes
}

// watchClassless watches the statuses that stand for no class, and so change nothing in the policy.
// The usual ones come and go with a class, so they count only between lists that are otherwise alike.
func (r *Reader) watchClassless(statuses []int, classes routing.ClassSet, n *Node) {
	var usual, others []int
	for _, status := range slices.Compact(slices.Sorted(slices.Values(statuses))) {
		if status == 504 || status == 529 {
			usual = append(usual, status)
		} else if status != 408 && !slices.Contains(slices.Concat(statusesOf[:]...), status) {
			others = append(others, status)
		}
	}
	holding := func(list []int) *Node { return &Node{Parent: n.Parent, Key: n.Key, Text: fmt.Sprint(list)} }
	r.leftOut = append(r.leftOut, leftOut{at: holding(usual), paired: true, context: "on " + classes.String()})
	if others != nil {
		r.leftOut = append(r.leftOut, leftOut{at: holding(others), context: "of no class"})
	}
}

// StatusesFor returns the statuses to list so that a gateway acts on the classes and on no others.
func StatusesFor(classes routing.ClassSet) []int {
	statuses := []int{}
	for _, class := range classes.List() {
		statuses = append(statuses, statusesOf[class]...)
	}
	for _, other := range (AnyError &^ classes).List() {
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
