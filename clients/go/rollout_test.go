package pullback_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/pullback"
	"google.golang.org/grpc/codes"
)

func TestRolloutGathersFramesAfterMembers(t *testing.T) {
	run := try(newSession(t, freeParticle()).Rollout(t.Context(), pullback.RolloutOptions{
		Changes:   pullback.Changes{Batch: pullback.Tensors{"v": pullback.New([]float64{1, 0, 0, 1}, 2, 2)}},
		Selection: pullback.Selection{Outputs: pullback.Outputs("x"), Every: 50},
	})).must(t)
	wantEqual(t, [3]int(run.Steps), [3]int{0, 50, 100})
	wantTensor(t, run.Outputs["x"], slices.Concat(
		position(0, 1, 0), position(50, 1, 0), position(100, 1, 0),
		position(0, 0, 1), position(50, 0, 1), position(100, 0, 1)), 2, 3, 1, 2)
}

func TestOutputsWithNoFrameAxisAndTheReportComeToo(t *testing.T) {
	run := try(newSession(t, pullback.Scene{
		Simulator: "bounce",
		Settings:  pullback.Settings{"steps": 1, "dt": 0.8, "max_impacts": 2},
		Inputs: pullback.Tensors{
			"x": pullback.New([]float64{0, 1.25}, 1, 2), "gravity": pullback.Vector(0, -10), "restitution": pullback.Scalar(0.8),
		},
	}).Rollout(t.Context(), pullback.RolloutOptions{})).must(t)
	wantTensor(t, run.Outputs["impact_time"], []float64{0.5, 0}, 1, 2)
	wantTensor(t, run.Outputs["x"], []float64{0, 0.75}, 1, 1, 2)
	wantEqual(t, run.Report.GetEvents(), 1)
}

func TestStreamYieldsFramesAndThenARun(t *testing.T) {
	stream := newSession(t, freeParticle()).Stream(t.Context(), pullback.RolloutOptions{
		Selection: pullback.Selection{Every: 25}, KeepTape: true,
	})
	count := 0
	for frame, err := range stream.Frames() {
		try(frame, err).must(t)
		wantEqual(t, [2]int{frame.Index, frame.Step}, [2]int{count, 25 * count})
		wantTensor(t, frame.Outputs["x"], position(float64(frame.Step), 1, 0.5), 1, 2)
		wantEqual(t, stream.Run(), nil)
		count++
	}
	wantEqual(t, count, 5)
	jvp := try(stream.Run().JVP(t.Context(), pullback.JVPOptions{Tangents: pullback.Tensors{"v": pullback.Vector(1, 0)}})).must(t)
	wantTensor(t, jvp.Tangents["x"], []float64{0, 0, 0.025, 0, 0.05, 0, 0.075, 0, 0.1, 0}, 5, 1, 2)
}

func TestFramesBeforeAFailureStillCome(t *testing.T) {
	var got []int
	var failure error
	for frame, err := range newSession(t, freeParticle()).Stream(t.Context(), pullback.RolloutOptions{
		Changes:   pullback.Changes{Inputs: pullback.Tensors{"v": pullback.Vector(900, 0)}},
		Selection: pullback.Selection{Every: 50},
	}).Frames() {
		if failure = err; err == nil {
			got = append(got, frame.Step)
		}
	}
	wantEqual(t, slices.Equal(got, []int{0}), true)
	try(0, failure).fails(t, codes.FailedPrecondition, "SIMULATION_FAILED", "")
}

// endless is a body at rest for hours of computing, whose frames come at once.
var endless = pullback.Scene{
	Simulator: "mpm",
	Settings:  pullback.Settings{"grid": 64, "dt": dt, "steps": 10_000_000},
	Boxes:     []*pullback.Box{{Corner: []float64{0.2, 0.2}, Size: []float64{0.6, 0.6}, Count: []int64{100, 100}}},
}

var centres = pullback.RolloutOptions{
	Selection: pullback.Selection{Outputs: []*pullback.Output{{Name: "x", Mean: true}}, Every: 1000},
}

// awaitCancellation waits until the server has counted more cancelled rollouts than before.
func awaitCancellation(t *testing.T, before string) {
	// The limit only keeps a failure from hanging.
	for end := time.Now().Add(time.Minute); cancelledRollouts(t) == before; {
		if time.Now().After(end) {
			t.Fatal("the server went on with the rollout")
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func cancelledRollouts(t *testing.T) string {
	response := try(http.Get("http://" + metricsAddress + "/metrics")).must(t)
	defer response.Body.Close()
	for line := range strings.Lines(string(try(io.ReadAll(response.Body)).must(t))) {
		if strings.Contains(line, `method="Rollout"`) && strings.Contains(line, `code="CANCELLED"`) {
			return line
		}
	}
	return ""
}

func TestLeavingTheLoopCancelsTheRollout(t *testing.T) {
	session, before := newSession(t, endless), cancelledRollouts(t)
	stream := session.Stream(t.Context(), centres)
	for frame, err := range stream.Frames() {
		wantTensor(t, try(frame, err).must(t).Outputs["x"], []float64{0.5, 0.5}, 2)
		break
	}
	awaitCancellation(t, before)
	wantEqual(t, stream.Run(), nil)
	wantEqual(t, try(session.Info(t.Context())).must(t).CurrentStep, 0)
}

func TestAContextEndsARollout(t *testing.T) {
	session, before := newSession(t, endless), cancelledRollouts(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var last error
	for _, last = range session.Stream(ctx, centres).Frames() {
		cancel()
	}
	wantEqual(t, errors.Is(last, context.Canceled), true)
	awaitCancellation(t, before)

	ctx, cancel = context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := session.Rollout(ctx, centres)
	wantEqual(t, errors.Is(err, context.DeadlineExceeded), true)
}

func TestAFailedMemberIsAnErrorUnlessAllowed(t *testing.T) {
	session := newSession(t, freeParticle())
	options := pullback.RolloutOptions{
		Changes:   pullback.Changes{Batch: pullback.Tensors{"v": pullback.New([]float64{1, 0, 900, 0}, 2, 2)}},
		Selection: onlyX, KeepTape: true,
	}
	failure := try(session.Rollout(t.Context(), options)).fails(t, codes.FailedPrecondition, "SIMULATION_FAILED", "")
	wantEqual(t, strings.HasPrefix(failure.Message, "member 1 failed"), true)
	wantEqual(t, tapes(t, session), 0)

	options.AllowFailures = true
	run := try(session.Rollout(t.Context(), options)).must(t)
	wantEqual(t, len(run.Failures), 1)
	wantEqual(t, run.Failures[1].Reason, "SIMULATION_FAILED")

	vjp := try(run.VJP(t.Context(), pullback.VJPOptions{
		Cotangents: pullback.Tensors{"x": pullback.New([]float64{1, 0, 1, 0}, 2, 1, 1, 2)},
		Wrt:        []string{"gravity"}, ByMember: true, AllowFailures: true,
	})).must(t)
	wantTensor(t, vjp.Gradients["gravity"], []float64{fall(steps), 0, 0, 0}, 2, 2)
	wantEqual(t, len(vjp.Failures), 1)
}

func TestResumeGoesOnFromTheExpectedVersionOnce(t *testing.T) {
	session := newSession(t, freeParticle())
	first := try(session.Rollout(t.Context(), pullback.RolloutOptions{})).must(t)
	options := pullback.RolloutOptions{Resume: true, ExpectedStateVersion: &first.StateVersion}
	wantTensor(t, try(session.Rollout(t.Context(), options)).must(t).Outputs["x"], position(2*steps, 1, 0.5), 1, 1, 2)
	try(session.Rollout(t.Context(), options)).fails(t, codes.Aborted, "STALE_VERSION", "expected_state_version")
	wantEqual(t, try(session.Update(t.Context(), pullback.UpdateOptions{ResetState: true})).must(t).CurrentStep, 0)
}
