package main

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/hindcast/hindcast/routing/live/proxy"
)

// freeAddress returns a loopback address that nothing listens on.
func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// server is a gateway that runs in a process of its own.
type server struct {
	address string
	process *exec.Cmd
	output  bytes.Buffer
	ended   chan error
}

// startServer runs the command that is made for a free address, and waits until it listens there.
func startServer(command func(address string) *exec.Cmd) (*server, error) {
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	s := &server{address: address, process: command(address), ended: make(chan error, 1)}
	s.process.Stdout, s.process.Stderr = &s.output, &s.output
	if err := s.process.Start(); err != nil {
		return nil, err
	}
	go func() { s.ended <- s.process.Wait() }()
	for giveUp := time.After(3 * time.Minute); ; {
		if connection, err := net.Dial("tcp", address); err == nil {
			return s, connection.Close()
		}
		select {
		case err := <-s.ended:
			return nil, errors.Join(err, fmt.Errorf("%s ended at once:\n%s", s.process, &s.output))
		case <-giveUp:
			return nil, errors.Join(fmt.Errorf("%s never listened", s.process), s.stop())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (s *server) url() string { return "http://" + s.address + "/v1" }

// stop asks the server to finish, as Ctrl-C would, and waits for it.
func (s *server) stop() error {
	if err := errors.Join(s.process.Process.Signal(os.Interrupt), <-s.ended); err != nil {
		return fmt.Errorf("%s: %w\n%s", s.process, err, &s.output)
	}
	return nil
}

// serve starts hindcast's proxy on a fresh log.
func (b *bench) serve(policy, log string) (*server, error) {
	if _, err := b.hindcast("--version"); err != nil { // this builds it
		return nil, err
	}
	if err := os.RemoveAll(log); err != nil {
		return nil, err
	}
	return startServer(func(address string) *exec.Cmd {
		c := exec.Command(b.binary, "serve", "--policy", policy, "--log", log, "--listen", address)
		c.Env = append(os.Environ(), proxy.TokenVariable+"=")
		return c
	})
}
