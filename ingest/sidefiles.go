package ingest

import (
	"context"
	"errors"
	"slices"
)

// findSideFiles probes the files of [Options.Checks] before the load begins, since a sealed connection must know all of its inputs.
func (l *loader) findSideFiles(ctx context.Context) error {
	l.role = asChecks
	files, err := l.listFiles(ctx, l.opts.Checks)
	if err != nil {
		return err
	}
	files = slices.DeleteFunc(files, func(f file) bool { return !f.meantAsLog() })
	if len(files) == 0 && len(l.opts.Checks) > 0 {
		return noLogsIn(l.opts.Checks[0])
	}
	l.sideFiles = l.probeAll(ctx, files)
	for _, r := range l.sideFiles {
		f := &r.files[0]
		if r.err == nil && f.compression != "none" {
			r.err = f.readThrough(ctx)
		}
		if r.err == nil && f.fault != "" {
			r.err = errors.New(string(f.fault) + "; copy it again")
		}
		if r.err != nil {
			return naming(f.name, r.err)
		}
	}
	return nil
}
