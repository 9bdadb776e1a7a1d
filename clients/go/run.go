package pullback

import (
	"context"
	"sync/atomic"

	pb "example.com/pullback/pullbackv1"
	"google.golang.org/grpc/codes"
)

// Run is a finished rollout. Its tape, if it has one, serves any number of VJPs and JVPs, also at once.
type Run struct {
	Outputs      Tensors
	Steps        []int  // The step of each frame.
	StateVersion uint64 // The session's, after the rollout.
	Failures     Failures
	Report       *Report

	session *Session
	tapeID  string
	closed  atomic.Bool
}

// VJPOptions are the arguments of [Run.VJP].
type VJPOptions struct {
	Cotangents    Tensors  // Shaped like the outputs of the same keys. One that is left out is zero.
	Wrt           []string // The inputs whose gradients to return.
	ByMember      bool     // Gives a shared input's gradient for each member of a batch, not their sum.
	AdjointNorms  bool     // Reports the adjoint's norm at each step.
	Truncate      int      // Cuts the rollout into windows of this many steps, which no gradient crosses.
	Directions    int      // Unless it is 0, the size of a further first axis of every cotangent and gradient.
	AllowFailures bool
}

// VJPResult is the result of [Run.VJP].
type VJPResult struct {
	Gradients    Tensors // Each in the shape that its input was given in.
	AdjointNorms Tensor
	Failures     Failures
}

// JVPOptions are the arguments of [Run.JVP].
type JVPOptions struct {
	Tangents      Tensors // Each in the shape that its input was given in. One that is left out is zero.
	Directions    int     // Unless it is 0, the size of a further first axis of every tangent.
	AllowFailures bool
}

// JVPResult is the result of [Run.JVP].
type JVPResult struct {
	Tangents Tensors // Shaped like the outputs.
	Failures Failures
}

func (s *Session) newRun(summary *pb.RolloutSummary) *Run {
	return &Run{
		Outputs: readTensors(summary.Outputs), StateVersion: summary.StateVersion, Report: summary.Report,
		session: s, tapeID: summary.TapeId,
	}
}

// VJP pulls cotangents of the outputs back to gradients, with the inputs as they were in the rollout.
func (r *Run) VJP(ctx context.Context, options VJPOptions) (*VJPResult, error) {
	if err := r.checkTape(); err != nil {
		return nil, err
	}
	response, err := call[pb.VjpResponse](ctx, r.session.client, &pb.VjpRequest{
		SessionId: r.session.id, TapeId: r.tapeID, Cotangents: options.Cotangents.messages(), Wrt: options.Wrt,
		ByMember: options.ByMember, AdjointNorms: options.AdjointNorms, Truncate: int64(options.Truncate),
		Directions: int64(options.Directions),
	})
	if err != nil {
		return nil, err
	}
	failures, err := readFailures(response.MemberStatuses, options.AllowFailures)
	if err != nil {
		return nil, err
	}
	return &VJPResult{readTensors(response.Gradients), Tensor{response.AdjointNorms}, failures}, nil
}

// JVP pushes tangents of the inputs forward to tangents of the outputs.
func (r *Run) JVP(ctx context.Context, options JVPOptions) (*JVPResult, error) {
	if err := r.checkTape(); err != nil {
		return nil, err
	}
	response, err := call[pb.JvpResponse](ctx, r.session.client, &pb.JvpRequest{
		SessionId: r.session.id, TapeId: r.tapeID, Tangents: options.Tangents.messages(),
		Directions: int64(options.Directions),
	})
	if err != nil {
		return nil, err
	}
	failures, err := readFailures(response.MemberStatuses, options.AllowFailures)
	if err != nil {
		return nil, err
	}
	return &JVPResult{readTensors(response.Tangents), failures}, nil
}

// Close frees the tape. The outputs stay.
func (r *Run) Close() error {
	_, sessionIsOpen := r.session.client.sessions.Load(r.session)
	if r.closed.Swap(true) || r.tapeID == "" || !sessionIsOpen {
		return nil
	}
	return release[pb.DeleteTapeResponse](r.session.client, &pb.DeleteTapeRequest{SessionId: r.session.id, TapeId: r.tapeID})
}

func (r *Run) checkTape() error {
	if r.tapeID != "" && !r.closed.Load() {
		return nil
	}
	return &Error{
		Code: codes.FailedPrecondition, Reason: "NO_TAPE",
		Message: "the run has no tape: it was closed, or its rollout did not have KeepTape",
	}
}
