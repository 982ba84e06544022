package main

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hindcast/hindcast/internal/servers"
)

//go:embed pool_model.py
var poolModel string

// llamaSlots is how many calls the server takes at once.
const llamaSlots = 4

// startLlama serves a model with random weights on one core, and waits until it answers.
func (b *bench) startLlama() (*servers.Server, error) {
	weights := filepath.Join(b.dir, "tiny.gguf")
	if _, err := measure(exec.Command(b.python, "-c", poolModel, weights)); err != nil {
		return nil, fmt.Errorf("-python must have the gguf package: %w", err)
	}
	s, err := servers.Start(func(address string) *exec.Cmd {
		host, port, _ := net.SplitHostPort(address) // FreeAddress made it
		return exec.Command(b.llama, "--model", weights, "--host", host, "--port", port, "--offline", "--log-disable",
			"--parallel", strconv.Itoa(llamaSlots), "--ctx-size", strconv.Itoa(llamaSlots*1024), "--threads", "1", "--threads-http", "256", "--cache-ram", "0")
	})
	if err != nil {
		return nil, fmt.Errorf("-llama must name llama.cpp's llama-server: %w", err)
	}
	for range 100 { // it listens before the model is loaded
		if err = complete(apiOf(s), rand.New(rand.NewPCG(0, 0))); err == nil {
			return s, nil
		}
		time.Sleep(100 * time.Millisecond)
	}
	return nil, errors.Join(err, s.Stop())
}

// complete asks for one answer, of a size drawn from luck.
func complete(url string, luck *rand.Rand) error {
	size := func(median float64) int {
		return int(min(math.Ceil(median*math.Exp(0.6*luck.NormFloat64())), 6*median))
	}
	prompt := strconv.FormatUint(luck.Uint64(), 36) + strings.Repeat("x", size(60))
	body := fmt.Sprintf(`{"model": "chat", "temperature": 0, "cache_prompt": false, "max_tokens": %d, "messages": [{"role": "user", "content": %q}]}`, size(60), prompt)
	request, err := http.NewRequest(http.MethodPost, url+"/chat/completions", strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("status %d: %.200s", response.StatusCode, text)
	}
	return errors.Join(err, response.Body.Close())
}

// capacityOf returns how many calls a second a server finishes when it is kept full.
func capacityOf(s *servers.Server) (float64, error) {
	const length = 6 * time.Second
	var callers errgroup.Group
	var done atomic.Int64
	start := time.Now()
	for caller := range uint64(llamaSlots) {
		callers.Go(func() (err error) {
			for luck := rand.New(rand.NewPCG(benchSeed, caller)); err == nil && time.Since(start) < length; done.Add(1) {
				err = complete(apiOf(s), luck)
			}
			return err
		})
	}
	err := callers.Wait()
	return float64(done.Load()) / time.Since(start).Seconds(), err
}
