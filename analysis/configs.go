package analysis

import (
	"context"
	"slices"

	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/ingest"
)

// SettleConfigs tells gateways' configs what only the log can; see [gateway.Log].
func SettleConfigs(ctx context.Context, store *ingest.Store, configs []*gateway.Config) error {
	if !slices.ContainsFunc(configs, func(c *gateway.Config) bool { return c.Gateway != "" }) {
		return nil
	}
	log, err := store.GatewayLog(ctx)
	if err != nil {
		return err
	}
	for _, c := range configs {
		if err := c.Settle(log); err != nil {
			return err
		}
	}
	return nil
}
