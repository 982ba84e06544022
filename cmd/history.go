package cmd

import (
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/drift"
	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/internal/warning"
)

// history is how much of a log's past a command needs, to tell what is usual for its routes.
type history int

const (
	noHistory history = iota
	// historyAtHand is the window, and what a store has before it.
	historyAtHand
	// historyFetched also loads the time before the window from files and URLs.
	historyFetched
)

// readOnce reports whether any of the paths is standard input or a pipe.
func readOnce(paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return path == "-" || err == nil && !info.IsDir() && !info.Mode().IsRegular()
	})
}

// readHistory gives in the past of its routes. store holds the window.
func (f *inputFlags) readHistory(cmd *cobra.Command, paths []string, store *ingest.Store, o analysis.Options, in *analysis.Inputs) error {
	ctx := cmd.Context()
	if f.history == noHistory {
		return nil
	}
	switch err := in.ReadHistory(ctx, store); {
	case err != nil || f.since.IsZero():
		return err
	case len(paths) == 0 || o.LoadLookBack:
		return in.ReadLookBack(ctx, store)
	case f.history == historyFetched:
		if err := f.fetchLookBack(cmd, paths, o, in); err != nil && ctx.Err() == nil {
			warn(cmd, "the week before --since could not be read, so drifts are sought without it: "+err.Error())
		}
	}
	return ctx.Err()
}

// fetchLookBack loads the time before the window into a store of its own, where its rows,
// its faults and its share of a sample can move none of the window's figures.
func (f *inputFlags) fetchLookBack(cmd *cobra.Command, paths []string, o analysis.Options, in *analysis.Inputs) error {
	store, err := ingest.OpenTemp(cmd.Context())
	if err != nil {
		return err
	}
	o.Since, o.Until = f.since.Add(-drift.LookBack), f.since
	opts := f.files.options(cmd, o.Filters())
	opts.Evidence = nil
	summary, err := store.Load(cmd.Context(), paths, opts)
	if err == nil {
		err = in.ReadLookBack(cmd.Context(), store)
	}
	if err == nil && len(summary.Omissions) > 0 && in.Omitted == "" {
		warn(cmd, warning.Caution.Of("the routes' usual ranges may lack some calls: %s", summary.Omissions[0]))
	}
	return errors.Join(err, store.Close())
}
