package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/drill"
	"github.com/hindcast/hindcast/internal/servers"
	"github.com/hindcast/hindcast/internal/testbed/target"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/report"
)

func init() {
	registerCheck("live", "traffic through serve, beside a replay of the log that serve wrote", checkLive)
}

const liveRoutes = `version: 1
routes:
  backup: {provider: borealis, model: borealis-pro, url: "PROVIDERS/backup/v1", price: {input: 1, output: 4}}
  main:
    provider: acme
    model: acme-fast
    url: PROVIDERS/main/v1
    price: {input: 0.4, output: 1.6}
`

// livePrices has the drill's providers bill at the prices of liveRoutes, as serve does, and not as the world's log was billed.
const livePrices = `{
  "borealis-pro": {"input_cost_per_token": 1e-6, "output_cost_per_token": 4e-6},
  "acme-fast": {"input_cost_per_token": 4e-7, "output_cost_per_token": 1.6e-6}
}`

const livePricesFile = "prices.json"

// config is a gateway's file, in which PROVIDERS stands for the drill's address.
type config struct{ name, text string }

// livePolicies are the one whose log is replayed, and a second that has to be predicted from that log.
var livePolicies = []config{
	{"logged", liveRoutes + `workloads:
  chat:
    contract: {deadline: 14s}
    chain: [{route: main, timeout: 7s, retries: 1}, {route: backup}]
    retry: {base: 300ms}
`},
	{"second", liveRoutes + `    breakers: [{failure_rate: 0.5, window: 2s, open_for: 1s, probes: 3}]
workloads:
  chat:
    contract: {deadline: 14s, side_effect_free: true}
    chain: [{route: main, timeout: 6s, retries: 2}, {route: backup, retries: 1}]
    retry: {base: 100ms}
    hedge: {after: 4s}
`},
}

var liveFaults = []string{"main:outage:2s@3s", "main:429=50%:2s@9s", "main:validation=10%:3s@13s", "main:hang=20%:2s@17s", "backup:5xx=5%:25s@0s"}

func checkLive(b *bench) error {
	const requests, length = 5000, 25 * time.Second
	dir := filepath.Join(b.dir, "live")
	w, err := world.New("calm", world.Options{Seed: benchSeed, Requests: requests, Span: length})
	if err != nil {
		return err
	}
	if err := errors.Join(w.Save(dir), os.WriteFile(filepath.Join(dir, livePricesFile), []byte(livePrices), 0o600)); err != nil {
		return err
	}
	results, err := b.drillEach(dir, livePolicies, b.drillServe)
	if err != nil {
		return err
	}

	store, logged := filepath.Join(dir, "store.duckdb"), filepath.Join(dir, livePolicies[0].name)
	if err := os.RemoveAll(store); err != nil {
		return err
	}
	if _, err := b.hindcast("ingest", logged+".jsonl", "--db", store); err != nil {
		return err
	}
	var lines []string
	var figures []target.Figure
	for i, p := range livePolicies {
		var replay struct{ Workloads map[string]figure.Set }
		if err := b.hindcastInto(&replay, "simulate", "--db", store, "--baseline", logged+".yaml", "--policy", filepath.Join(dir, p.name+".yaml")); err != nil {
			return err
		}
		observed, predicted := results[i].Observed, replay.Workloads["chat"]
		lines = append(lines, b.compareLive(p.name, observed, predicted))
		figures = append(figures, liveErrors(p.name, observed, predicted)...)
	}
	misses, err := target.Judge("live-check", target.AllowKnown, figures)
	b.say("%s%s", misses, strings.Join(lines, "; "))
	return err
}

// liveErrors holds live traffic to the predicted value itself, which is stricter than a drill's verdict.
func liveErrors(policy string, observed, predicted figure.Set) (figures []target.Figure) {
	for _, t := range drill.Tolerances() {
		want := predicted.At(t.Figure).Value
		off, most := math.Abs(observed.At(t.Figure).Value-want), max(t.Share*want, t.Least)
		if t.Share > 0 {
			off, most = off/want, most/want
		}
		figures = append(figures, target.AtMost(fmt.Sprintf("error on %s under the %s policy", t.Figure, policy), off, most))
	}
	return figures
}

// drillEach runs a drill for each config, side by side.
func (b *bench) drillEach(dir string, configs []config, run func(dir string, c config) (*drill.Outcome, error)) ([]*drill.Outcome, error) {
	if _, err := b.hindcast("--version"); err != nil { // built once, beforehand
		return nil, err
	}
	var drills errgroup.Group
	results := make([]*drill.Outcome, len(configs))
	for i, c := range configs {
		drills.Go(func() (err error) {
			results[i], err = run(dir, c)
			return err
		})
	}
	return results, drills.Wait()
}

// drillServe drills hindcast's own proxy, and leaves NAME.yaml and NAME.jsonl in dir.
func (b *bench) drillServe(dir string, c config) (_ *drill.Outcome, err error) {
	path := filepath.Join(dir, c.name+".yaml")
	providers, err := pointAtProviders(path, c.text)
	if err != nil {
		return nil, err
	}
	proxy, err := b.serve(path, filepath.Join(dir, c.name+".jsonl"))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, proxy.Stop()) }()
	return b.drill(dir, "chat", liveFaults, "--policy", path, "--prices", filepath.Join(dir, livePricesFile), "--gateway", apiOf(proxy), "--listen", providers)
}

// pointAtProviders writes a config for a free address, and returns that address.
func pointAtProviders(path, text string) (string, error) {
	address, err := servers.FreeAddress()
	if err != nil {
		return "", err
	}
	return address, os.WriteFile(path, []byte(strings.ReplaceAll(text, "PROVIDERS", "http://"+address)), 0o600)
}

// drill runs the command on the log in dir, and returns one workload's result.
func (b *bench) drill(dir, workload string, faults []string, flags ...string) (*drill.Outcome, error) {
	args := append([]string{"drill", filepath.Join(dir, world.LogFile)}, flags...)
	for _, fault := range faults {
		args = append(args, "--scenario", fault)
	}
	var result drill.Result
	if err := b.hindcastInto(&result, args...); err != nil {
		return nil, err
	}
	if result.Lagged() {
		b.say("This machine is busy: requests went out up to %s late.", report.Ms(result.LagMS))
	}
	return result.Workloads[workload], nil
}

func (b *bench) hindcastInto(result any, args ...string) error {
	u, err := b.hindcast(append(args, "--format", "json")...)
	if err != nil {
		return err
	}
	return json.Unmarshal(u.stdout, result)
}

// compareLive prints the figures that decide, and returns their errors in a few words.
func (b *bench) compareLive(name string, observed, predicted figure.Set) string {
	rows := [][]string{{name, "live", "predicted"}}
	for _, t := range drill.Tolerances() {
		n := t.Figure
		rows = append(rows, []string{n.String(), report.Of(&observed, n).String(), report.Of(&predicted, n).String()})
	}
	b.table(append(rows, nil)...)
	off := func(n figure.Name) float64 { return 100 * (predicted.At(n).Value/observed.At(n).Value - 1) }
	return fmt.Sprintf("%s: accepted rate %+.2f pt, p99 %+.1f%%, cost %+.1f%%",
		name, 100*(predicted.AcceptedRate.Value-observed.AcceptedRate.Value), off(figure.AcceptedP99), off(figure.CostPerAccepted))
}
