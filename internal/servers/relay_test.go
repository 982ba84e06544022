package servers

import (
	"io"
	"net"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

func TestRelayRecordsCutsAndStalls(t *testing.T) {
	server := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer server.Close()
	go func() {
		for c, err := server.Accept(); err == nil; c, err = server.Accept() {
			_, _ = io.WriteString(c, "0123456789")
			_ = c.Close()
		}
	}()
	relay := testkit.Must(NewRelay(server.Addr().String()))
	defer relay.Close()
	read := func(n int64) string {
		c := testkit.Must(net.Dial("tcp", relay.Address))
		defer c.Close()
		return string(testkit.Must(io.ReadAll(io.LimitReader(c, n))))
	}
	reached := relay.CutAfter(14)
	if got := read(100) + " " + read(100); got != "0123456789 0123" || string(relay.Sent()) != "01234567890123" {
		t.Errorf("read %q, recorded %q", got, relay.Sent())
	}
	<-reached
	relay.Reset()
	reached = relay.StallAfter(3)
	if got := read(3); got != "012" || string(relay.Sent()) != got {
		t.Errorf("read %q, recorded %q", got, relay.Sent())
	}
	<-reached
}
