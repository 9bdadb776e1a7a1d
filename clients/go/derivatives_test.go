package pullback_test

import (
	"errors"
	"math"
	"testing"

	"example.com/pullback"
	pb "example.com/pullback/pullbackv1"
	"google.golang.org/grpc/codes"
)

func TestATapeServesVJPsUntilItIsClosed(t *testing.T) {
	session := newSession(t, freeParticle())
	run := try(session.Rollout(t.Context(), pullback.RolloutOptions{Selection: onlyX, KeepTape: true})).must(t)
	options := pullback.VJPOptions{
		Cotangents: pullback.Tensors{"x": pullback.New([]float64{1, 2}, 1, 1, 2)},
		Wrt:        []string{"v", "gravity"}, AdjointNorms: true,
	}
	for range 2 {
		vjp := try(run.VJP(t.Context(), options)).must(t)
		wantTensor(t, vjp.Gradients["v"], []float64{0.1, 0.2}, 2)
		wantTensor(t, vjp.Gradients["gravity"], []float64{fall(steps), 2 * fall(steps)}, 2)
		wantEqual(t, vjp.AdjointNorms.At(steps), math.Sqrt(5))
	}
	wantEqual(t, tapes(t, session), 1)
	wantEqual(t, errors.Join(run.Close(), run.Close()), nil)
	wantEqual(t, tapes(t, session), 0)
	try(run.VJP(t.Context(), options)).fails(t, codes.FailedPrecondition, "NO_TAPE", "")
}

func TestSeveralDirectionsGoInOneCall(t *testing.T) {
	run := try(newSession(t, freeParticle()).Rollout(t.Context(), pullback.RolloutOptions{Selection: onlyX, KeepTape: true})).must(t)
	identity := []float64{1, 0, 0, 1}
	vjp := try(run.VJP(t.Context(), pullback.VJPOptions{
		Cotangents: pullback.Tensors{"x": pullback.New(identity, 2, 1, 1, 2)}, Wrt: []string{"v"}, Directions: 2,
	})).must(t)
	wantTensor(t, vjp.Gradients["v"], []float64{0.1, 0, 0, 0.1}, 2, 2)
	jvp := try(run.JVP(t.Context(), pullback.JVPOptions{
		Tangents: pullback.Tensors{"v": pullback.New(identity, 2, 2)}, Directions: 2,
	})).must(t)
	wantTensor(t, jvp.Tangents["x"], []float64{0.1, 0, 0, 0.1}, 2, 1, 1, 2)
}

func TestJacobian(t *testing.T) {
	options := pullback.JacobianOptions{
		Changes: pullback.Changes{Settings: pullback.Settings{"steps": 50}}, Selection: onlyX, Wrt: []string{"v", "gravity"},
	}
	for _, result := range []*pullback.JacobianResult{
		try(connect(t).Jacobian(t.Context(), freeParticle(), options)).must(t),
		try(newSession(t, freeParticle()).Jacobian(t.Context(), options)).must(t),
	} {
		wantTensor(t, result.Outputs["x"], position(50, 1, 0.5), 1, 1, 2)
		wantTensor(t, result.Jacobians["x"]["v"], []float64{0.05, 0, 0, 0.05}, 1, 1, 2, 2)
		wantTensor(t, result.Jacobians["x"]["gravity"], []float64{fall(50), 0, 0, fall(50)}, 1, 1, 2, 2)
	}
}

func reach(x, y float64) []*pullback.Term {
	return []*pullback.Term{{Kind: pb.TermKind_TERM_KIND_SQUARED_DISTANCE, Output: "x", Target: pullback.Vector(x, y).Proto()}}
}

func TestEvaluateDifferentiatesAnObjective(t *testing.T) {
	end := position(steps, 1, 0.5)
	evaluation := try(connect(t).Evaluate(t.Context(), freeParticle(), pullback.EvaluateOptions{
		Objective: reach(end[0]-0.5, end[1]), Wrt: []string{"v"},
	})).must(t)
	wantTensor(t, pullback.Scalar(evaluation.Loss), []float64{0.25})
	wantTensor(t, evaluation.Gradients["v"], []float64{0.1, 0}, 2)
}

func TestOptimizeFindsTheThrow(t *testing.T) {
	session, end, seen := newSession(t, freeParticle()), position(steps, 2, -1), 0
	result := try(session.Optimize(t.Context(), pullback.OptimizeOptions{
		Objective: reach(end[0], end[1]),
		Optimizer: &pullback.Optimizer{Method: pb.Method_METHOD_LBFGS, Variables: []*pullback.Variable{{Input: "v"}}},
		OnProgress: func(progress pullback.Progress) error {
			wantEqual(t, progress.Iteration, seen)
			seen++
			return nil
		},
	})).must(t)
	wantEqual(t, seen, result.Iteration+1)
	wantTensor(t, result.Best.Inputs["v"], []float64{2, -1}, 2)
	try(session.Update(t.Context(), pullback.UpdateOptions{Changes: result.Best})).must(t)
	wantTensor(t, try(session.Rollout(t.Context(), pullback.RolloutOptions{})).must(t).Outputs["x"], end, 1, 1, 2)
}

func TestAStoppedOptimisationKeepsItsBest(t *testing.T) {
	enough := errors.New("enough")
	// At this rate each update doubles the miss, so the start stays the best.
	end := position(steps, 1.001, 0.5)
	result, err := connect(t).Optimize(t.Context(), freeParticle(), pullback.OptimizeOptions{
		Objective: reach(end[0], end[1]),
		Optimizer: &pullback.Optimizer{
			Method: pb.Method_METHOD_GRADIENT_DESCENT, LearningRate: new(150.0), Variables: []*pullback.Variable{{Input: "v"}},
		},
		OnProgress: func(progress pullback.Progress) error {
			if progress.Iteration == 2 {
				return enough
			}
			return nil
		},
	})
	wantEqual(t, err, enough)
	wantEqual(t, [2]int{result.Iteration, result.BestIteration}, [2]int{2, 0})
	wantTensor(t, result.Best.Inputs["v"], []float64{1, 0.5}, 2)
}
