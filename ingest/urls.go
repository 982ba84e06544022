package ingest

import (
	"context"
	"fmt"

	"github.com/hindcast/hindcast/ingest/remote"
	"github.com/hindcast/hindcast/ingest/remote/clickhouse"
	"github.com/hindcast/hindcast/ingest/remote/postgres"
)

// role is what an input is given as.
type role int

const (
	asTraffic role = iota
	asEvidence
	asChecks
)

// filters returns the window and workloads that apply to the inputs being listed. Only traffic has any.
func (l *loader) filters() Options {
	if l.role != asTraffic {
		return Options{}
	}
	return l.opts
}

// resolveURL copies the log that a URL names into the spool. From there on it is read as any file is.
// Nothing else in a load uses the network.
func (l *loader) resolveURL(ctx context.Context, arg string) (files []file, err error) {
	a, err := remote.Parse(arg)
	if err != nil {
		return nil, err
	}
	if err := l.readFetched(ctx); err != nil {
		return nil, err
	}
	switch a.URL.Scheme {
	case "postgres", "postgresql":
		files, err = l.readTable(ctx, a, postgres.Open)
	case "clickhouse":
		files, err = l.readTable(ctx, a, clickhouse.Open)
	case "s3", "gs", "azblob":
		return l.resolveObjects(ctx, a) // its errors name the object
	default:
		err = fmt.Errorf("logs are read from postgres://, clickhouse://, s3://, gs:// and azblob://, but not from %s://; download it, or pipe it into -", a.URL.Scheme)
	}
	if err != nil {
		return nil, naming(a.String(), err)
	}
	return files, nil
}
