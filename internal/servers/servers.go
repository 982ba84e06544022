// Package servers runs real servers on loopback, for tests and benchmarks.
package servers

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"time"
)

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// Find returns the path of a program: the one on PATH, or else the first of the other places that has it.
func Find(program string, elsewhere ...string) (string, error) {
	for _, name := range append([]string{program}, elsewhere...) {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not on PATH; `make servers` installs it", program)
}

// Server is a process that listens on loopback.
type Server struct {
	// Address is its host and port.
	Address string

	process, guard *exec.Cmd
	output         bytes.Buffer // read only once it has ended
	ended          chan struct{}
	exit           error
	release        sync.Once
}

// Start runs the command that is made for a free address, and waits until it listens there.
// The server is stopped by [Server.Stop], or else when this process ends, however it does.
func Start(command func(address string) *exec.Cmd) (*Server, error) {
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	s := &Server{Address: address, process: command(address), ended: make(chan struct{})}
	s.process.Stdout, s.process.Stderr = &s.output, &s.output
	if err := s.process.Start(); err != nil {
		return nil, err
	}
	go func() {
		s.exit = s.process.Wait()
		close(s.ended)
	}()
	// The guard's input closes only when this process ends.
	s.guard = exec.Command("sh", "-c", `read -r _; kill -INT "$0"`, strconv.Itoa(s.process.Process.Pid))
	if _, err = s.guard.StdinPipe(); err == nil {
		err = s.guard.Start()
	}
	if err != nil {
		return nil, errors.Join(err, s.process.Process.Kill())
	}
	err = s.Await(func() error {
		connection, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Await tries ready until it succeeds. If it never does, the server is stopped.
func (s *Server) Await(ready func() error) error {
	for giveUp := time.After(3 * time.Minute); ; {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-s.ended:
			return errors.Join(fmt.Errorf("%s ended at once", s.process), s.Stop())
		case <-giveUp:
			return errors.Join(fmt.Errorf("%s was never ready: %w", s.process, err), s.Stop())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Stop asks the server to finish, as Ctrl-C would, and waits for it.
func (s *Server) Stop() error { return s.End(os.Interrupt) }

// End sends the server a signal, and waits for it to end. If it fails, the error holds all that it printed.
func (s *Server) End(signal os.Signal) error {
	_ = s.process.Process.Signal(signal) // it may have ended already
	select {
	case <-s.ended:
	case <-time.After(time.Minute):
		_ = s.process.Process.Kill()
		<-s.ended
	}
	s.release.Do(func() {
		_ = s.guard.Process.Kill()
		_ = s.guard.Wait()
	})
	if s.exit != nil {
		return fmt.Errorf("%s: %w\n%s", s.process, s.exit, &s.output)
	}
	return nil
}
