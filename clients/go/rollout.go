package pullback

import (
	"context"
	"iter"

	pb "example.com/pullback/pullbackv1"
)

// RolloutOptions are the arguments of [Session.Rollout] and [Session.Stream].
type RolloutOptions struct {
	Changes              Changes // For this rollout alone.
	Selection            Selection
	Resume               bool    // Starts from the session's current state and clock, not from the scene's start.
	KeepTape             bool    // Keeps what VJP and JVP need, until the run is closed.
	ExpectedStateVersion *uint64 // Fails with Aborted unless the session's state version is this.
	AllowFailures        bool    // Reports failed members of a batch in Failures, and not as an error.
}

// Frame holds the outputs at one step, with no frame axis.
type Frame struct {
	Index   int // Its place on the frame axis.
	Step    int // Counted from the rollout's start.
	Outputs Tensors
}

// Stream is a rollout whose frames are read as they are computed. It is for one goroutine.
type Stream struct {
	session   *Session
	options   RolloutOptions
	responses iter.Seq2[*pb.RolloutResponse, error]
	header    *pb.RolloutHeader
	run       *Run
}

// Stream prepares a rollout. A loop over [Stream.Frames] runs it.
func (s *Session) Stream(ctx context.Context, options RolloutOptions) *Stream {
	return &Stream{session: s, options: options, responses: func(yield func(*pb.RolloutResponse, error) bool) {
		changes, err := options.Changes.message()
		if err != nil {
			yield(nil, err)
			return
		}
		responses[pb.RolloutResponse](ctx, s.client, &pb.RolloutRequest{
			SessionId: s.id, Changes: changes, Selection: options.Selection.message(), Resume: options.Resume,
			KeepTape: options.KeepTape, ExpectedStateVersion: options.ExpectedStateVersion,
		})(yield)
	}}
}

// Frames runs the rollout and yields its frames, and then its error if it fails. Leaving the loop cancels it.
func (s *Stream) Frames() iter.Seq2[Frame, error] {
	return func(yield func(Frame, error) bool) {
		s.run = nil
		var run *Run
		defer func() {
			// Nobody else can free the tape of a run that is not handed over.
			if run != nil && s.run == nil {
				_ = run.Close()
			}
		}()
		var steps []int
		var statuses []*pb.Status
		for response, err := range s.responses {
			if err != nil {
				yield(Frame{}, err)
				return
			}
			if response.Header != nil {
				s.header = response.Header
			}
			if summary := response.Summary; summary != nil {
				run, statuses = s.session.newRun(summary), summary.MemberStatuses
			}
			for _, frame := range response.Frames {
				steps = append(steps, int(frame.Step))
				if !yield(Frame{int(frame.Index), int(frame.Step), readTensors(frame.Outputs)}, nil) {
					return
				}
			}
		}
		if run == nil {
			yield(Frame{}, dataLoss("the server's rollout has no summary"))
			return
		}
		failures, err := readFailures(statuses, s.options.AllowFailures)
		if err != nil {
			yield(Frame{}, err)
			return
		}
		run.Steps, run.Failures = steps, failures
		s.run = run
	}
}

// Run gives the result of a loop that reached its end with no error, and otherwise nil.
// Its Outputs are only those that have no frame axis.
func (s *Stream) Run() *Run { return s.run }

// Rollout runs the scene and gathers its frames. If every member reaches the end, that becomes the current state.
func (s *Session) Rollout(ctx context.Context, options RolloutOptions) (*Run, error) {
	stream := s.Stream(ctx, options)
	whole := map[string]*pb.Tensor{}
	for frame, err := range stream.Frames() {
		if err == nil {
			err = place(frame, stream.header, whole)
		}
		if err != nil {
			return nil, err
		}
	}
	for name, tensor := range whole {
		stream.run.Outputs[name] = Tensor{tensor}
	}
	return stream.run, nil
}

// place copies a frame into the whole results, where the frame axis comes after the member axis.
func place(frame Frame, header *pb.RolloutHeader, whole map[string]*pb.Tensor) error {
	frames, members := int(header.GetFrames()), max(1, int(header.GetMembers()))
	for name, part := range frame.Outputs {
		layout, data := header.GetOutputs()[name], part.message.GetData()
		size := byteCount(layout.GetDtype(), layout.GetShape())
		if frame.Index < 0 || frame.Index >= frames || size != frames*len(data) {
			return dataLoss("frame %d of %s does not fit the rollout's header", frame.Index, name)
		}
		if whole[name] == nil {
			whole[name] = &pb.Tensor{Dtype: layout.GetDtype(), Shape: layout.GetShape(), Data: make([]byte, size)}
		}
		row := len(data) / members
		for member := range members {
			copy(whole[name].Data[(member*frames+frame.Index)*row:], data[member*row:(member+1)*row])
		}
	}
	return nil
}
