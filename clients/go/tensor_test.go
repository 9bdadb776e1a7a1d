package pullback_test

import (
	"math"
	"slices"
	"testing"

	"example.com/pullback"
	pb "example.com/pullback/pullbackv1"
	"google.golang.org/grpc/codes"
)

func TestEveryElementTypeReachesTheServer(t *testing.T) {
	client := connect(t)
	for dtype, v := range map[pb.DType]pullback.Tensor{
		pb.DType_D_TYPE_FLOAT64: pullback.New([]float64{2, -1}),
		pb.DType_D_TYPE_FLOAT32: pullback.New([]float32{2, -1}),
		pb.DType_D_TYPE_INT32:   pullback.New([]int32{2, -1}),
		pb.DType_D_TYPE_INT64:   pullback.New([]int64{2, -1}),
	} {
		wantEqual(t, v.DType(), dtype)
		wantTensor(t, v, []float64{2, -1}, 2)
		scene := freeParticle()
		scene.Inputs["v"] = v
		evaluation := try(client.Evaluate(t.Context(), scene, pullback.EvaluateOptions{})).must(t)
		wantTensor(t, evaluation.Outputs["x"], position(steps, 2, -1), 1, 1, 2)
	}
}

func TestATensorSharesNothingWithItsCaller(t *testing.T) {
	values := []int64{math.MaxInt64, 2}
	tensor := pullback.New(values)
	values[1], tensor.Shape()[0], tensor.Proto().Data[8] = 0, 0, 0
	wantEqual(t, [2]int64(pullback.ValuesAs[int64](tensor)), [2]int64{math.MaxInt64, 2})
	wantEqual(t, tensor.Shape()[0], 2)
}

func TestAtIsRowMajorAndChecksEachAxis(t *testing.T) {
	matrix := pullback.New([]float64{1, 2, 3, 4, 5, 6}, 2, 3)
	wantEqual(t, matrix.At(1, 0), 4)
	wantEqual(t, pullback.Scalar(7).At(), 7)
	wantEqual(t, matrix.String(), "Tensor[2 3][1 2 3 4 5 6]")
	for _, index := range [][]int{{0, 3}, {1, -1}, {1}, {0, 0, 0}} {
		func() {
			defer func() { wantEqual(t, recover() != nil, true) }()
			matrix.At(index...)
		}()
	}
}

func TestPlainNumbersAndDrawsComeFromMessages(t *testing.T) {
	wantTensor(t, pullback.FromProto(&pb.Tensor{Values: []float64{1, 2}}), []float64{1, 2}, 2)
	wantTensor(t, pullback.FromProto(&pb.Tensor{Values: []float64{1}}), []float64{1})

	scene := freeParticle()
	scene.Inputs["v"] = pullback.FromProto(&pb.Tensor{Shape: []int64{2}, Normal: &pb.Normal{
		MeanTensor: pullback.Vector(3, 4).Proto(), Std: new(0.0),
	}})
	inputs := try(newSession(t, scene).Inputs(t.Context())).must(t)
	wantTensor(t, inputs["v"], []float64{3, 4}, 2)
}

func TestATensorThatDoesNotFillItsShapeIsNamed(t *testing.T) {
	client := connect(t)
	for _, bad := range []pullback.Tensor{
		{}, pullback.New([]float64{1, 2, 3}, 2), pullback.New([]float64{1, 2}, -1, -2), pullback.New(make([]float64, 1<<18), 1<<19),
	} {
		scene := freeParticle()
		scene.Inputs["v"] = bad
		try(client.NewSession(t.Context(), scene)).fails(t, codes.InvalidArgument, "MALFORMED_REQUEST", "inputs.v")
		options := pullback.EvaluateOptions{Objective: []*pullback.Term{{Target: bad.Proto()}}}
		try(client.Evaluate(t.Context(), freeParticle(), options)).fails(t, codes.InvalidArgument, "MALFORMED_REQUEST", "objective[0].target")
	}
}

// 800 x 800 float64 numbers are more than gRPC's limit of 4 MiB, and not a whole number of chunks.
const side = 800

func water() (pullback.Scene, []float64) {
	height := make([]float64, side*side)
	for i := range height {
		height[i] = float64(i)
	}
	return pullback.Scene{
		Simulator: "wave",
		Settings:  pullback.Settings{"steps": 1, "dt": 0.1, "dx": 1},
		Inputs:    pullback.Tensors{"height": pullback.New(height, side, side), "speed": pullback.Scalar(0)},
	}, height
}

func TestLargeTensorsTravelBothWays(t *testing.T) {
	scene, height := water()
	session := newSession(t, scene)
	run := try(session.Rollout(t.Context(), pullback.RolloutOptions{
		Selection: pullback.Selection{Frames: []int{0, 1}}, KeepTape: true,
	})).must(t)
	// With no speed the water stands still.
	wantTensor(t, run.Outputs["height"], slices.Concat(height, height), 2, side, side)
	wantTensor(t, run.Outputs["previous_height"], slices.Concat(height, height), 2, side, side)

	jvp := try(run.JVP(t.Context(), pullback.JVPOptions{Tangents: pullback.Tensors{"height": scene.Inputs["height"]}})).must(t)
	wantTensor(t, jvp.Tangents["height"], slices.Concat(height, height), 2, side, side)
}

func TestALargeTargetIsSentAndLeftAsItWas(t *testing.T) {
	scene, height := water()
	target := slices.Clone(height)
	target[len(target)-1] += 3
	term := &pullback.Term{
		Kind: pb.TermKind_TERM_KIND_SQUARED_DISTANCE, Output: "height",
		Target: &pb.Tensor{Shape: []int64{side, side}, Values: target},
	}
	evaluation := try(connect(t).Evaluate(t.Context(), scene, pullback.EvaluateOptions{Objective: []*pullback.Term{term}})).must(t)
	wantEqual(t, evaluation.Loss, 9)
	wantEqual(t, len(term.Target.Values), side*side)
}
