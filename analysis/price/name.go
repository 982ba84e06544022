package price

import (
	"regexp"
	"strings"
)

// Tier is a class of service that has rates of its own.
type Tier string

// The tiers.
const (
	Standard Tier = ""
	Batch    Tier = "batch"
	Flex     Tier = "flex"
	Priority Tier = "priority"
)

// ParseTier reads a provider's name for a tier. Any that has no rates of its own, such as "default" or "auto", is Standard.
func ParseTier(name string) Tier {
	switch strings.TrimPrefix(strings.ToLower(name), "on_demand_") {
	case "batch", "batches":
		return Batch
	case "flex":
		return Flex
	case "priority", "fast":
		return Priority
	}
	return Standard
}

// Name is what a call's price depends on, besides its tokens. Any part may be empty.
type Name struct {
	Provider, Model, Region string
	Tier                    Tier
}

func (n Name) String() string {
	if n.Tier == Standard {
		return n.Model
	}
	return strings.TrimSpace(n.Model + " (" + string(n.Tier) + ")")
}

// family is the same for a model and its snapshots, in one tier.
func (n Name) family() Name {
	return Name{Model: Undated(BareModel(n.Model, n.Provider)), Tier: n.Tier}
}

// BareModel drops letter case and a "provider/" prefix.
func BareModel(model string, providers ...string) string {
	model = strings.ToLower(model)
	for _, provider := range providers {
		model = strings.TrimPrefix(model, strings.ToLower(provider)+"/")
	}
	return model
}

var dateSuffix = regexp.MustCompile(`[-@]20\d\d-?\d\d-?\d\d$`)

// Undated turns the snapshot that answered, gpt-4o-2024-08-06, into the name that was asked for.
func Undated(model string) string { return dateSuffix.ReplaceAllString(model, "") }
