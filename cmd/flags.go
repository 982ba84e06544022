package cmd

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
)

// seedFlag adds --seed.
func seedFlag(cmd *cobra.Command, seed *uint64) {
	cmd.Flags().Uint64Var(seed, "seed", 1, "`number` that fixes every random draw")
}

// replicationsFlag adds --replications.
func replicationsFlag(cmd *cobra.Command, n *int) {
	cmd.Flags().Func("replications", "`number` of histories to replay (default: 8 to 64, more for a smaller log)", countInto(n, experiment.MaxReplications))
}

// replicasFlag adds --replicas, and leaves n at zero when it is not given.
func replicasFlag(cmd *cobra.Command, n *int) {
	cmd.Flags().Func("replicas", "`number` of gateway instances, each with its own breakers (default: the policy's)", countInto(n, routing.MaxReplicas))
}

func countInto(n *int, most int) func(string) error {
	return func(text string) (err error) {
		if *n, err = strconv.Atoi(strings.TrimSpace(text)); err != nil || *n < 1 || *n > most {
			return fmt.Errorf("give a whole number from 1 to %d", most)
		}
		return nil
	}
}

func timeInto(t *time.Time) func(string) error {
	return func(text string) error {
		text = strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
			// Outside these years a time does not fit the engine's clock.
			if parsed, err := time.Parse(layout, text); err == nil && parsed.Year() >= 1900 && parsed.Year() < 2200 {
				*t = parsed
				return nil
			}
		}
		return errors.New("give a date or a time, as in 2026-03-01, 2026-03-01T09:30 (UTC) or 2026-03-01T09:30:00+01:00")
	}
}

// namesFlag adds a flag for a list of names, which replace those that the list starts with. It may be repeated.
func namesFlag(cmd *cobra.Command, names *[]string, flag, usage string) {
	var given []string
	cmd.Flags().Func(flag, usage, func(text string) error {
		given = append(given, splitNames(text)...)
		*names = given
		return nil
	})
	cmd.Flags().Lookup(flag).DefValue = joinNames(*names)
}

// Commas separate names, which are taken as typed. Only around a name that holds a comma do quotes mean anything.
var listedName = regexp.MustCompile(`"([^"]*,[^"]*)"(?:,|$)|([^,]+)`)

func splitNames(text string) (names []string) {
	for _, match := range listedName.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1]+match[2])
	}
	return names
}

func joinNames(names []string) string {
	names = slices.Clone(names)
	for i, name := range names {
		if strings.Contains(name, ",") {
			names[i] = `"` + name + `"`
		}
	}
	return strings.Join(names, ",")
}

// completeWith offers a flag's values to shell completion.
func completeWith(cmd *cobra.Command, flag string, values ...string) {
	if err := cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)); err != nil {
		panic(err) // the flag was never defined
	}
}
