package pullback

import (
	"context"

	pb "example.com/pullback/pullbackv1"
)

// JacobianOptions are the arguments of [Client.Jacobian] and [Session.Jacobian].
type JacobianOptions struct {
	Changes       Changes         // For this call alone.
	Selection     Selection       // The results to differentiate.
	Wrt           []string        // The inputs to differentiate by.
	Mode          pb.JacobianMode // By default, whichever takes fewer passes.
	AllowFailures bool
}

// JacobianResult holds results and their derivatives.
type JacobianResult struct {
	Outputs Tensors
	// By output and then by input: the output's axes and then the input's. A batch's member axis comes once, first.
	Jacobians map[string]Tensors
	Failures  Failures
	Report    *Report
}

// Jacobian gives the derivative of every number in a scene's results by every number in some inputs.
func (c *Client) Jacobian(ctx context.Context, scene Scene, options JacobianOptions) (*JacobianResult, error) {
	message, err := scene.message()
	if err != nil {
		return nil, err
	}
	return c.jacobian(ctx, &pb.JacobianRequest{Scene: message}, options)
}

// Jacobian is [Client.Jacobian] for the session's scene, from its start. The session is not changed.
func (s *Session) Jacobian(ctx context.Context, options JacobianOptions) (*JacobianResult, error) {
	return s.client.jacobian(ctx, &pb.JacobianRequest{SessionId: s.id}, options)
}

func (c *Client) jacobian(ctx context.Context, request *pb.JacobianRequest, options JacobianOptions) (*JacobianResult, error) {
	changes, err := options.Changes.message()
	if err != nil {
		return nil, err
	}
	request.Changes, request.Selection = changes, options.Selection.message()
	request.Wrt, request.Mode = options.Wrt, options.Mode
	response, err := call[pb.JacobianResponse](ctx, c, request)
	if err != nil {
		return nil, err
	}
	failures, err := readFailures(response.MemberStatuses, options.AllowFailures)
	if err != nil {
		return nil, err
	}
	jacobians := make(map[string]Tensors, len(response.Jacobians))
	for output, ofOutput := range response.Jacobians {
		jacobians[output] = readTensors(ofOutput.GetByInput())
	}
	return &JacobianResult{readTensors(response.Outputs), jacobians, failures, response.Report}, nil
}
