package pullback_test

import (
	"context"
	"errors"
	"math"
	"net"
	"slices"
	"strings"
	"testing"

	"example.com/pullback"
	pb "example.com/pullback/pullbackv1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func TestAnErrorNamesTheFieldItsValueAndTheRule(t *testing.T) {
	scene := freeParticle()
	scene.Inputs["mass"] = pullback.Scalar(-1)
	failure := try(connect(t).NewSession(t.Context(), scene)).fails(t, codes.InvalidArgument, "INVALID_VALUE", "inputs.mass")
	wantEqual(t, failure.Value, "-1")
	wantEqual(t, strings.HasPrefix(failure.Rule, "must"), true)
	wantEqual(t, status.Code(failure), codes.InvalidArgument)
}

func TestASettingWithNoJSONFormIsNamed(t *testing.T) {
	session := newSession(t, freeParticle())
	for _, bad := range []any{math.NaN(), make(chan int)} {
		options := pullback.RolloutOptions{Changes: pullback.Changes{Settings: pullback.Settings{"dt": bad}}}
		try(session.Rollout(t.Context(), options)).fails(t, codes.InvalidArgument, "INVALID_VALUE", "settings.dt")
	}
}

func TestSchemasAndEstimates(t *testing.T) {
	client := connect(t)
	simulators := try(client.Simulators(t.Context())).must(t)
	wantEqual(t, slices.ContainsFunc(simulators, func(s *pb.Simulator) bool { return s.Name == "mpm" }), true)
	wantEqual(t, try(client.Describe(t.Context(), "wave")).must(t).Name, "wave")

	scene := freeParticle()
	delete(scene.Inputs, "x")
	scene.Boxes = []*pullback.Box{{Corner: []float64{0.4, 0.4}, Size: []float64{0.1, 0.1}, Count: []int64{2, 3}}}
	estimate := try(client.Estimate(t.Context(), scene, pullback.Selection{Every: 50})).must(t)
	wantEqual(t, [3]int64(estimate.Outputs["x"].Shape), [3]int64{3, 6, 2})
}

func TestAProgramIsDescribedAndDifferentiated(t *testing.T) {
	client := connect(t)
	model := pullback.Settings{"source": "u: State\nrate: Input\ndef step(k, t):\n    u *= rate\n"}
	wantEqual(t, try(client.DescribeModel(t.Context(), "program", model)).must(t).Inputs[1].Name, "rate")
	scene := pullback.Scene{
		Simulator: "program", Model: model, Settings: pullback.Settings{"steps": 3, "dt": 1},
		Inputs: pullback.Tensors{"u": pullback.Scalar(1), "rate": pullback.Scalar(2)},
	}
	evaluation := try(client.Evaluate(t.Context(), scene, pullback.EvaluateOptions{
		Objective: []*pullback.Term{{Expression: "u"}}, Wrt: []string{"rate"},
	})).must(t)
	wantEqual(t, evaluation.Loss, 8)
	wantTensor(t, evaluation.Gradients["rate"], []float64{12})
}

func TestClosingFreesSessions(t *testing.T) {
	client, observer := connect(t), connect(t)
	first := try(client.NewSession(t.Context(), freeParticle())).must(t)
	second := try(client.NewSession(t.Context(), freeParticle())).must(t)
	run := try(second.Rollout(t.Context(), pullback.RolloutOptions{KeepTape: true})).must(t)

	wantEqual(t, first.Close(), nil)
	try(first.Info(t.Context())).fails(t, codes.NotFound, "SESSION_NOT_FOUND", "session_id")
	sessions := try(observer.Stub().ListSessions(t.Context(), &pb.ListSessionsRequest{})).must(t).Sessions
	wantEqual(t, len(sessions) == 1 && sessions[0].Id == second.ID(), true)

	wantEqual(t, errors.Join(client.Close(), second.Close(), run.Close()), nil)
	wantEqual(t, len(try(observer.Sessions(t.Context())).must(t)), 0)
}

// scripted answers GetSession with the given messages, right or wrong.
type scripted struct {
	pb.UnimplementedPullbackServiceServer
	script []*pb.GetSessionResponse
}

func (*scripted) GetServerInfo(context.Context, *pb.GetServerInfoRequest) (*pb.GetServerInfoResponse, error) {
	return &pb.GetServerInfoResponse{}, nil
}

func (*scripted) CreateSession(stream pb.PullbackService_CreateSessionServer) error {
	return stream.SendAndClose(&pb.CreateSessionResponse{})
}

func (s *scripted) GetSession(_ *pb.GetSessionRequest, stream pb.PullbackService_GetSessionServer) error {
	for _, message := range s.script {
		if err := stream.Send(message); err != nil {
			return err
		}
	}
	return nil
}

func TestABrokenResponseIsDataLoss(t *testing.T) {
	first := &pb.GetSessionResponse{
		Inputs:     map[string]*pb.Tensor{"x": {Shape: []int64{2}, AttachmentOffset: new(uint64(8))}},
		Attachment: &pb.Attachment{Size: 16},
	}
	chunk := func(size int) *pb.GetSessionResponse {
		return &pb.GetSessionResponse{Attachment: &pb.Attachment{Chunk: make([]byte, size)}}
	}
	for message, script := range map[string][]*pb.GetSessionResponse{
		"no response":       {},
		"broke off after 8": {first, chunk(8)},
		"broke off after 0": {first, chunk(24)},
		"does not fill":     {first, chunk(16)},
	} {
		listener := try(net.Listen("tcp", "127.0.0.1:0")).must(t)
		server := grpc.NewServer()
		pb.RegisterPullbackServiceServer(server, &scripted{script: script})
		go server.Serve(listener)

		client := try(pullback.Connect(t.Context(), listener.Addr().String())).must(t)
		session := try(client.NewSession(t.Context(), freeParticle())).must(t)
		failure := try(session.Inputs(t.Context(), "x")).fails(t, codes.DataLoss, "", "")
		wantEqual(t, strings.Contains(failure.Message, message), true)

		server.Stop()
		_ = client.Close()
		failure = try(pullback.Connect(t.Context(), listener.Addr().String())).fails(t, codes.Unavailable, "", "")
		wantEqual(t, strings.Contains(failure.Message, listener.Addr().String()), true)
	}
}

func TestATokenLeavesTheMachineInClearTextOnlyIfThatIsAllowed(t *testing.T) {
	// This name reaches the loopback server, but a client cannot know that.
	elsewhere, token := "passthrough:///"+address, pullback.WithToken("secret")
	_ = try(pullback.Connect(t.Context(), elsewhere, token)).fails(t, codes.InvalidArgument, "INVALID_VALUE", "token")
	for target, options := range map[string][]grpc.DialOption{address: {token}, elsewhere: {token, pullback.AllowPlaintextToken()}} {
		client, err := pullback.Connect(t.Context(), target, options...)
		if err != nil {
			t.Fatal(err)
		}
		_ = client.Close()
	}
}

func TestAClientMayInsistOnADevice(t *testing.T) {
	_ = try(pullback.Connect(t.Context(), address, pullback.WithDevice("gpu"))).fails(t, codes.InvalidArgument, "INVALID_VALUE", "device")
	client, err := pullback.Connect(t.Context(), address, pullback.WithDevice("cpu"))
	if err != nil {
		t.Fatal(err)
	}
	_ = client.Close()
}
