package scenario

import (
	"fmt"
	"strconv"
	"strings"
)

// Conditions are the ways in which a replay's world differs from the log's. The zero value is the log as it was.
type Conditions struct {
	// Traffic multiplies the arrivals; 0 is 1.
	Traffic float64
	// Replicas replaces the policies' number of gateway instances; 0 keeps it.
	Replicas int
	// Faults are for [Apply].
	Faults []Fault
}

// The range of [Conditions.Traffic].
const leastTraffic, mostTraffic = 0.001, 1000

// ParseTraffic reads a multiple of the logged volume: "2x", "2", "200%" and "+100%" are the same.
func ParseTraffic(text string) (float64, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	digits, percent := strings.CutSuffix(text, "%")
	if !percent {
		digits = strings.TrimSuffix(strings.TrimSuffix(text, "x"), "×")
	}
	signed := strings.HasPrefix(text, "+") || strings.HasPrefix(text, "-")
	x, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if percent {
		if x /= 100; signed {
			x++
		}
	}
	if err != nil || signed && !percent || !(x >= leastTraffic && x <= mostTraffic) {
		return 0, fmt.Errorf("give a multiple from %vx to %vx, such as 2x, or a change, such as +50%%", leastTraffic, mostTraffic)
	}
	return x, nil
}

// Changed reports whether a replay is of anything but the log as it was, so that measured figures are no baseline for it.
func (c Conditions) Changed() bool { return c.String() != "" }

// String describes the conditions for people: "2x traffic, outage on main for 20m". It is empty when nothing changed.
func (c Conditions) String() string {
	const listed = 3
	var parts []string
	if c.Traffic != 0 && c.Traffic != 1 {
		parts = append(parts, fmt.Sprintf("%.4gx traffic", c.Traffic))
	}
	if c.Replicas == 1 {
		parts = append(parts, "1 replica")
	} else if c.Replicas > 1 {
		parts = append(parts, fmt.Sprintf("%d replicas", c.Replicas))
	}
	for _, f := range c.Faults[:min(len(c.Faults), listed)] {
		parts = append(parts, f.String())
	}
	if more := len(c.Faults) - listed; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, ", ")
}
