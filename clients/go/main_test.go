package pullback_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"testing"

	"example.com/pullback"
	"google.golang.org/grpc/codes"
)

// The one real server of all the tests.
var address, metricsAddress string

func TestMain(m *testing.M) {
	if err := serve(m); err != nil {
		fmt.Fprintln(os.Stderr, "the tests need a server: run scripts/build, or set PULLBACK_BINARY:", err)
		os.Exit(1)
	}
}

func serve(m *testing.M) error {
	binary := cmp.Or(os.Getenv("PULLBACK_BINARY"), "../../build/bin/pullback")
	server := exec.Command(binary, "serve", "--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0")
	server.Env = append(os.Environ(), "HOME=", "XDG_CACHE_HOME=") // So it keeps no compiled programs.
	output, err := server.StdoutPipe()
	if err != nil {
		return err
	}
	if err := server.Start(); err != nil {
		return err
	}
	defer server.Process.Kill()
	if _, err := fmt.Fscanf(output, "listening on %s\nmetrics on %s\n", &address, &metricsAddress); err != nil {
		return err
	}
	m.Run()
	return nil
}

const dt, steps = 1e-3, 100

// freeParticle is far from the walls, so after n steps it is at x + n·dt·v + fall(n)·gravity.
func freeParticle() pullback.Scene {
	return pullback.Scene{
		Simulator: "mpm",
		Settings:  pullback.Settings{"grid": 32, "dt": dt, "steps": steps},
		Inputs: pullback.Tensors{
			"x": pullback.New([]float64{0.4, 0.6}, 1, 2), "v": pullback.Vector(1, 0.5), "gravity": pullback.Vector(0, -10),
		},
	}
}

func fall(n float64) float64 { return dt * dt * n * (n + 1) / 2 }

func position(n, vx, vy float64) []float64 {
	return []float64{0.4 + n*dt*vx, 0.6 + n*dt*vy - 10*fall(n)}
}

var onlyX = pullback.Selection{Outputs: pullback.Outputs("x")}

// result holds a call's two results, so that a test can write try(call()).must(t).
type result[T any] struct {
	value T
	err   error
}

func try[T any](value T, err error) result[T] { return result[T]{value, err} }

func (r result[T]) must(t *testing.T) T {
	t.Helper()
	if r.err != nil {
		t.Fatal(r.err)
	}
	return r.value
}

func (r result[T]) fails(t *testing.T, code codes.Code, reason, field string) *pullback.Error {
	t.Helper()
	failure, ok := errors.AsType[*pullback.Error](r.err)
	if !ok || failure.Code != code || failure.Reason != reason || failure.Field != field {
		t.Fatalf("got %#v, want %v, %q and %q", r.err, code, reason, field)
	}
	return failure
}

func connect(t *testing.T) *pullback.Client {
	t.Helper()
	client := try(pullback.Connect(t.Context(), address)).must(t)
	t.Cleanup(func() {
		if err := client.Close(); err != nil {
			t.Error(err)
		}
	})
	return client
}

func newSession(t *testing.T, scene pullback.Scene) *pullback.Session {
	t.Helper()
	return try(connect(t).NewSession(t.Context(), scene)).must(t)
}

func wantEqual[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func wantTensor(t *testing.T, got pullback.Tensor, want []float64, shape ...int) {
	t.Helper()
	near := func(a, b float64) bool { return math.Abs(a-b) <= 1e-11 }
	if !slices.Equal(got.Shape(), shape) || !slices.EqualFunc(got.Values(), want, near) {
		t.Errorf("got %v, want %v", got, pullback.New(want, shape...))
	}
}

func tapes(t *testing.T, session *pullback.Session) int {
	t.Helper()
	return len(try(session.Info(t.Context())).must(t).TapeIds)
}
