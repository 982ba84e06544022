package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/hindcast/hindcast/internal/access"
	"github.com/hindcast/hindcast/internal/servers"
)

func init() { register("explore", "how long explore's page takes to answer a move", benchExplore) }

// firstTimeout finds the ID and the last place of the slider for the primary's timeout.
var firstTimeout = regexp.MustCompile(`(?s)<label for="(s\d+)">timeout .*?max="(\d+)"`)

func benchExplore(b *bench) error {
	rows := [][]string{{"requests", "move", "median", "slowest"}}
	for _, n := range b.sizes(100_000, 1_000_000) {
		l, err := b.log("brownouts", n)
		if err == nil {
			_, err = b.hindcast("--version") // this builds it
		}
		if err != nil {
			return err
		}
		server, err := servers.Start(func(address string) *exec.Cmd {
			c := exec.Command(b.binary, "explore", l.csv(), "--policy", l.logged(), "--listen", address)
			c.Env = append(os.Environ(), access.TokenVariable+"=")
			return c
		})
		if err != nil {
			return err
		}
		moves, err := timeMoves("http://"+server.Address+"/?", count(n))
		if err := errors.Join(err, server.Stop()); err != nil {
			return err
		}
		rows = append(rows, moves...)
	}
	b.table(rows...)
	return nil
}

// timeMoves returns a row for each kind of move. No position is asked for twice.
func timeMoves(address, label string) (rows [][]string, err error) {
	page, _, err := fetch(address)
	slider := firstTimeout.FindSubmatch(page)
	if err != nil || slider == nil {
		return nil, errors.Join(err, errors.New("the page has no slider for a timeout"))
	}
	last, _ := strconv.Atoi(string(slider[2]))
	// From a timeout at the median latency, which cuts half of the calls, to one that cuts none.
	var timeouts, inOutage []string
	for tenth := range 11 {
		at := fmt.Sprintf("%s=%d", slider[1], last*tenth/10)
		timeouts, inOutage = append(timeouts, at), append(inOutage, "route=1&fault=4&"+at)
	}
	for _, kind := range []struct {
		name    string
		queries []string
	}{
		{"a timeout, over its whole range", timeouts},
		{"traffic, from 0.5x to 2x", []string{"traffic=0", "traffic=1", "traffic=3", "traffic=4", "traffic=5"}},
		{"each kind of trouble", []string{"route=1", "route=1&fault=1", "route=1&fault=2", "route=1&fault=3", "route=1&fault=4"}},
		{"a timeout, during trouble", inOutage},
	} {
		var times []time.Duration
		for _, query := range kind.queries {
			_, took, err := fetch(address + query)
			if err != nil {
				return nil, err
			}
			times = append(times, took.Round(time.Millisecond))
		}
		slices.Sort(times)
		rows = append(rows, []string{label, kind.name, times[len(times)/2].String(), times[len(times)-1].String()})
	}
	return rows, nil
}

func fetch(url string) (page []byte, took time.Duration, err error) {
	start := time.Now()
	response, err := http.Get(url)
	if err != nil {
		return nil, 0, err
	}
	defer response.Body.Close()
	if page, err = io.ReadAll(response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", url, response.Status)
	}
	return page, time.Since(start), err
}
