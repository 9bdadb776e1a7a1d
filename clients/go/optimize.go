package pullback

import (
	"context"

	pb "example.com/pullback/pullbackv1"
	"google.golang.org/protobuf/proto"
)

// OptimizeOptions are the arguments of [Client.Optimize] and [Session.Optimize].
type OptimizeOptions struct {
	Objective  []*Term
	Optimizer  *Optimizer
	Truncate   int                  // As in VJPOptions.
	BatchMean  bool                 // The objective takes the mean over the members of a batch, not their sum.
	Resume     bool                 // Goes on from the optimiser's state, if the session keeps one.
	OnProgress func(Progress) error // Sees each iteration. Its error cancels the call, and is returned as it is.
}

// Progress says where an optimisation stands. Iteration 0 is the starting point.
type Progress struct {
	Iteration     int
	Loss          float64
	GradientNorm  float64
	Report        *Report
	BestIteration int
	BestLoss      float64
	Best          Changes // The variables at BestIteration, ready for an update or a rollout.
	StopReason    string  // At the end: iterations, converged or no_descent.
}

// Optimize minimises an objective on the server. If it fails midway, it returns the progress so far with the error.
func (c *Client) Optimize(ctx context.Context, scene Scene, options OptimizeOptions) (Progress, error) {
	message, err := scene.message()
	if err != nil {
		return Progress{}, err
	}
	return c.optimize(ctx, &pb.OptimizeRequest{Scene: message}, options)
}

// Optimize is [Client.Optimize] from the session's scene, which it does not change. The session keeps the optimiser's state.
func (s *Session) Optimize(ctx context.Context, options OptimizeOptions) (Progress, error) {
	return s.client.optimize(ctx, &pb.OptimizeRequest{SessionId: s.id}, options)
}

func (c *Client) optimize(ctx context.Context, request *pb.OptimizeRequest, options OptimizeOptions) (Progress, error) {
	request.Objective, request.Optimizer = cloneAll(options.Objective), proto.CloneOf(options.Optimizer)
	request.Truncate, request.BatchMean, request.Resume = int64(options.Truncate), options.BatchMean, options.Resume
	var progress Progress
	for response, err := range responses[pb.OptimizeResponse](ctx, c, request) {
		if err != nil {
			return progress, err
		}
		p, best := response.GetProgress(), progress.Best
		if len(p.GetBestInputs())+len(p.GetBestBatch()) > 0 {
			best = Changes{Inputs: readTensors(p.BestInputs), Batch: readTensors(p.BestBatch)}
		}
		progress = Progress{
			Iteration: int(p.GetIteration()), Loss: p.GetLoss(), GradientNorm: p.GetGradientNorm(), Report: p.GetReport(),
			BestIteration: int(p.GetBestIteration()), BestLoss: p.GetBestLoss(), Best: best, StopReason: p.GetStopReason(),
		}
		if options.OnProgress != nil {
			if err := options.OnProgress(progress); err != nil {
				return progress, err
			}
		}
	}
	return progress, nil
}
