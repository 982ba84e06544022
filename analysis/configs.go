package analysis

import (
	"context"
	"slices"

	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/routing/gateway"
)

// SettleConfigs lets the log say what a LiteLLM config does not: whether it runs as the proxy, which
// cools deployments down otherwise than an SDK Router. Only the proxy hides failures or logs rejections.
func SettleConfigs(ctx context.Context, store *ingest.Store, configs []*gateway.Config) error {
	if !slices.ContainsFunc(configs, func(c *gateway.Config) bool { return c.Gateway == "litellm" }) {
		return nil
	}
	const query = `SELECT EXISTS (FROM log JOIN sources USING (source_id)
		WHERE covers = 'first_failure' OR event = 'rejection' AND sources.format LIKE 'litellm%')`
	var proxy bool
	if err := store.DB().QueryRowContext(ctx, query).Scan(&proxy); err != nil || !proxy {
		return err
	}
	for _, c := range configs {
		if err := c.AssumeProxy(); err != nil {
			return err
		}
	}
	return nil
}
