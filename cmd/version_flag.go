package cmd

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/gateway/known"
	"github.com/hindcast/hindcast/internal/warning"
)

// versionFlag is --gateway-version, on every command that takes a gateway's config.
type versionFlag struct {
	version gateway.Version
	given   bool
}

func (f *versionFlag) register(cmd *cobra.Command) {
	cmd.Flags().Func("gateway-version", "the `version` of LiteLLM that runs the config (default: the one that the log fits, or the newest)", func(text string) error {
		if f.version, f.given = gateway.ParseVersion(text); !f.given {
			return errors.New("expected a version such as 1.82.6; `litellm --version` prints it")
		}
		return nil
	})
}

// load reads a policy, or a gateway's config by the flag's version.
func (f *versionFlag) load(path string, more ...string) (*gateway.Config, error) {
	config, err := known.Gateways.Load(path, more...)
	if err == nil && f.given {
		err = config.UseVersion(f.version)
	}
	return config, err
}

func (f *versionFlag) warnIfUnused(cmd *cobra.Command, configs ...*gateway.Config) {
	if f.given && !slices.ContainsFunc(configs, func(c *gateway.Config) bool { return c != nil && c.HasVersions() }) {
		warn(cmd, warning.Caution.Of("--gateway-version has no effect: only LiteLLM's versions are told apart, and no LiteLLM config is given"))
	}
}
