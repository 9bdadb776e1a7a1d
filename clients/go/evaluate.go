package pullback

import (
	"context"

	pb "example.com/pullback/pullbackv1"
)

// EvaluateOptions are the arguments of [Client.Evaluate]. Those with no comment are as in [VJPOptions].
type EvaluateOptions struct {
	Selection     Selection // What to report.
	Cotangents    Tensors
	Objective     []*Term // In place of Cotangents: the loss to report and differentiate.
	BatchMean     bool    // The objective takes the mean over the members of a batch, not their sum.
	Wrt           []string
	ByMember      bool
	AdjointNorms  bool
	Truncate      int
	AllowFailures bool
}

// Evaluation is the result of [Client.Evaluate].
type Evaluation struct {
	Outputs      Tensors
	Gradients    Tensors
	Loss         float64 // 0 if there is no objective.
	AdjointNorms Tensor
	Failures     Failures
	Report       *Report
}

// Evaluate runs a scene and its VJP in one stateless call.
func (c *Client) Evaluate(ctx context.Context, scene Scene, options EvaluateOptions) (*Evaluation, error) {
	message, err := scene.message()
	if err != nil {
		return nil, err
	}
	response, err := call[pb.EvaluateResponse](ctx, c, &pb.EvaluateRequest{
		Scene: message, Selection: options.Selection.message(), Cotangents: options.Cotangents.messages(),
		Objective: cloneAll(options.Objective), BatchMean: options.BatchMean, Wrt: options.Wrt,
		ByMember: options.ByMember, AdjointNorms: options.AdjointNorms, Truncate: int64(options.Truncate),
	})
	if err != nil {
		return nil, err
	}
	failures, err := readFailures(response.MemberStatuses, options.AllowFailures)
	if err != nil {
		return nil, err
	}
	return &Evaluation{
		Outputs: readTensors(response.Outputs), Gradients: readTensors(response.Gradients), Loss: response.GetLoss(),
		AdjointNorms: Tensor{response.AdjointNorms}, Failures: failures, Report: response.Report,
	}, nil
}
