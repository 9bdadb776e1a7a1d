package pullback_test

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"example.com/pullback"
	"google.golang.org/grpc"
)

// answerDNS answers one query, as over TCP, with 127.0.0.host. If host is 0 there is no such name.
func answerDNS(conn net.Conn, host byte) {
	defer conn.Close()
	var size uint16
	if binary.Read(conn, binary.BigEndian, &size) != nil {
		return
	}
	query := make([]byte, size)
	if _, err := io.ReadFull(conn, query); err != nil {
		return
	}
	end := 12 // The header is followed by the name's labels, a zero, the type and the class.
	for query[end] != 0 {
		end += 1 + int(query[end])
	}
	reply := append([]byte{query[0], query[1], 0x85, 0x80, 0, 1, 0, 0, 0, 0, 0, 0}, query[12:end+5]...)
	if isIPv4 := query[end+2] == 1; host == 0 {
		reply[3] |= 3
	} else if isIPv4 {
		reply[7] = 1
		reply = append(reply, 0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, host)
	}
	_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
}

func serveAt(t *testing.T, listen string) (port string, stop func()) {
	t.Helper()
	server := exec.Command(cmp.Or(os.Getenv("PULLBACK_BINARY"), "../../build/bin/pullback"), "serve", "--device", "cpu", "--listen", listen)
	server.Env = append(os.Environ(), "HOME=", "XDG_CACHE_HOME=")
	output := try(server.StdoutPipe()).must(t)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	stop = func() { _, _ = server.Process.Kill(), server.Wait() }
	t.Cleanup(stop)
	try(fmt.Fscanf(output, "listening on %s\n", &listen)).must(t)
	_, port, _ = net.SplitHostPort(listen)
	return port, stop
}

func TestAServerThatRestartsAtANewAddressIsFoundSoon(t *testing.T) {
	var host, lookups atomic.Int32
	system := net.DefaultResolver
	t.Cleanup(func() { net.DefaultResolver = system })
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		lookups.Add(1)
		go answerDNS(theirs, byte(host.Load()))
		return ours, nil
	}}

	host.Store(1)
	port, stop := serveAt(t, "127.0.0.1:0")
	client := try(pullback.Connect(t.Context(), "pod.test.:"+port, grpc.WithNoProxy())).must(t)
	defer client.Close()
	stop()

	// While a pod is down its name is gone. Eight attempts ask for two kinds of address each, and would take
	// 43 s with gRPC's own back-off.
	host.Store(0)
	lookups.Store(0)
	deadline := time.Now().Add(20 * time.Second)
	waitFor := func(what string, done func(err error) bool) {
		for _, err := client.Info(t.Context()); !done(err); _, err = client.Info(t.Context()) {
			if time.Now().After(deadline) {
				t.Fatalf("still waiting for %s: %v", what, err)
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
	waitFor("lookups", func(error) bool { return lookups.Load() >= 16 })

	serveAt(t, "127.0.0.2:"+port)
	host.Store(2)
	moved := time.Now()
	waitFor("the new server", func(err error) bool { return err == nil })
	t.Log("found after", time.Since(moved))
}
