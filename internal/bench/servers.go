package main

import (
	"os"
	"os/exec"

	"github.com/hindcast/hindcast/internal/servers"
	"github.com/hindcast/hindcast/routing/live/proxy"
)

// apiOf returns the base URL of a server's OpenAI API.
func apiOf(s *servers.Server) string { return "http://" + s.Address + "/v1" }

// serve starts hindcast's proxy on a fresh log.
func (b *bench) serve(policy, log string) (*servers.Server, error) {
	if _, err := b.hindcast("--version"); err != nil { // this builds it
		return nil, err
	}
	if err := os.RemoveAll(log); err != nil {
		return nil, err
	}
	return servers.Start(func(address string) *exec.Cmd {
		c := exec.Command(b.binary, "serve", "--policy", policy, "--log", log, "--listen", address)
		c.Env = append(os.Environ(), proxy.TokenVariable+"=")
		return c
	})
}
