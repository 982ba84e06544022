package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hindcast/hindcast/internal/servers"
)

func init() {
	register("sources", "logs read from real servers on loopback, beside each server's own tool", benchSources)
}

// source is the part of the section that measures one kind of server. It prints its own table.
type source struct {
	// programs must be on PATH, or it is left out.
	programs []string
	run      func(*bench) error
}

var sources = map[string]source{}

// registerSource adds a part to the section sources. It can also be run alone, as sources-NAME.
func registerSource(name string, run func(*bench) error, programs ...string) {
	sources[name] = source{programs, run}
	registerCheck("sources-"+name, "that part of the section sources", run)
}

func benchSources(b *bench) error {
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		if err := sources[name].missing(); err != nil {
			b.say("%s is left out: %v", name, err)
		} else if err := sources[name].run(b); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		b.say("")
	}
	return nil
}

func (s source) missing() error {
	for _, program := range s.programs {
		if _, err := servers.Find(program); err != nil {
			return err
		}
	}
	return nil
}
