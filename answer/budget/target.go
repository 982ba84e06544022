package budget

import (
	"errors"
	"strconv"
	"strings"
)

// ParseTarget reads a share of requests: "99.5%", "99.5" and "0.995" are the same.
func ParseTarget(text string) (float64, error) {
	digits, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	x, err := strconv.ParseFloat(strings.Replace(strings.TrimSpace(digits), ",", ".", 1), 64)
	if percent || x > 1 {
		x /= 100
	}
	if err != nil || !(x >= 0.5 && x < 1) {
		return 0, errors.New("give the share of requests to accept in time, from 50% up to but not 100%, such as 99.5%")
	}
	return x, nil
}
