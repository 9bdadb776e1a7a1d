package pullback

import (
	"encoding/json"
	"fmt"

	pb "example.com/pullback/pullbackv1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
)

// These are the contract's own messages. Calls never change the ones that they are given.
type (
	// Box is a box of particles.
	Box = pb.Box
	// Body is a mesh, a point cloud or a simple shape, in a pose.
	Body = pb.Body
	// Output is an output to report, or a part of it.
	Output = pb.Output
	// Term is one term of an objective.
	Term = pb.Term
	// Optimizer says how to minimise an objective.
	Optimizer = pb.Optimizer
	// Variable is an input that an optimiser may change.
	Variable = pb.Variable
	// Report holds a run's events and warnings.
	Report = pb.Report
)

// Settings holds anything that encoding/json can write, by name.
type Settings map[string]any

// Scene is everything that defines a simulation. [Client.Describe] lists the names that it may use.
type Scene struct {
	Simulator string
	Settings  Settings
	Model     Settings // The user's own equations, for a simulator that takes them.
	Inputs    Tensors  // Shared by all members of a batch. Leading axes that are left out are repeated.
	Batch     Tensors  // Inputs that differ between members, with the member as first axis.
	Boxes     []*Box   // In place of the input x.
	Bodies    []*Body  // Likewise, after any boxes.
}

// Changes replace a scene's settings and inputs of the same names.
type Changes struct {
	Settings Settings
	Inputs   Tensors
	Batch    Tensors
}

// Selection says what to report. Its zero value gives all outputs at the last step.
type Selection struct {
	Outputs []*Output
	Frames  []int // Steps, counted from the rollout's start.
	Every   int   // In place of Frames: steps 0, Every, 2 Every and so on, and the last.
}

// Outputs selects whole outputs by name.
func Outputs(names ...string) []*Output {
	outputs := make([]*Output, len(names))
	for i, name := range names {
		outputs[i] = &Output{Name: name}
	}
	return outputs
}

func (s Scene) message() (*pb.Scene, error) {
	settings, err := s.Settings.message("settings")
	if err != nil {
		return nil, err
	}
	model, err := s.Model.message("model")
	if err != nil {
		return nil, err
	}
	return &pb.Scene{
		Simulator: s.Simulator, Settings: settings, Model: model,
		Inputs: s.Inputs.messages(), Batch: s.Batch.messages(), Boxes: cloneAll(s.Boxes), Bodies: cloneAll(s.Bodies),
	}, nil
}

func (c Changes) message() (*pb.SceneChanges, error) {
	settings, err := c.Settings.message("settings")
	if err != nil {
		return nil, err
	}
	return &pb.SceneChanges{Settings: settings, Inputs: c.Inputs.messages(), Batch: c.Batch.messages()}, nil
}

func (s Selection) message() *pb.Selection {
	return &pb.Selection{Outputs: s.Outputs, Frames: convert[int64](s.Frames), Every: int64(s.Every)}
}

func (s Settings) message(field string) (*structpb.Struct, error) {
	if len(s) == 0 {
		return nil, nil
	}
	fields := make(map[string]*structpb.Value, len(s))
	for name, value := range s {
		// By way of JSON, because structpb takes no []string or map[string]string.
		fields[name] = &structpb.Value{}
		text, err := json.Marshal(value)
		if err == nil {
			err = fields[name].UnmarshalJSON(text)
		}
		if err != nil {
			return nil, invalid("INVALID_VALUE", field+"."+name, fmt.Sprintf("a %T", value),
				fmt.Sprintf("must have a JSON form (%v)", err))
		}
	}
	return &structpb.Struct{Fields: fields}, nil
}

// cloneAll copies the caller's messages, because sending a request moves the bytes of its tensors.
func cloneAll[M proto.Message](messages []M) []M {
	clones := make([]M, len(messages))
	for i, message := range messages {
		clones[i] = proto.CloneOf(message)
	}
	return clones
}
