// Bounce finds, by gradient descent through an impact, the throw and the restitution that put a ball on a target.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/signal"

	"example.com/pullback"
)

const (
	height, gravity, duration = 1.25, 10.0, 0.8
	targetX, targetY          = 2.0, 0.6
	learningRate              = 0.5
)

func main() {
	address := flag.String("server", "localhost:50051", "the server's address")
	flag.Parse()
	if err := descend(*address); err != nil {
		log.Fatal(err)
	}
}

func descend(address string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	client, err := pullback.Connect(ctx, address)
	if err != nil {
		return err
	}
	defer client.Close()

	speed, restitution := 1.0, 0.9
	session, err := client.NewSession(ctx, pullback.Scene{
		Simulator: "bounce",
		Settings:  pullback.Settings{"steps": 1, "dt": duration},
		Inputs: pullback.Tensors{
			"x":           pullback.New([]float64{0, height}, 1, 2),
			"gravity":     pullback.Vector(0, -gravity),
			"restitution": pullback.Scalar(restitution),
		},
	})
	if err != nil {
		return err
	}

	for iteration := range 200 {
		miss, gradients, err := throw(ctx, session, speed, restitution)
		if err != nil {
			return err
		}
		if iteration%10 == 0 {
			fmt.Printf("iteration %3d: misses by %.3g\n", iteration, miss)
		}
		if miss < 1e-9 {
			return check(speed, restitution)
		}
		speed -= learningRate * gradients["v"].At(0)
		restitution -= learningRate * gradients["restitution"].At()
	}
	return errors.New("the descent did not converge")
}

// throw gives the distance from the target, and the gradients of half of its square.
func throw(ctx context.Context, session *pullback.Session, speed, restitution float64) (float64, pullback.Tensors, error) {
	inputs := pullback.Tensors{"v": pullback.Vector(speed, 0), "restitution": pullback.Scalar(restitution)}
	run, err := session.Rollout(ctx, pullback.RolloutOptions{Changes: pullback.Changes{Inputs: inputs}, KeepTape: true})
	if err != nil {
		return 0, nil, err
	}
	defer run.Close()

	x := run.Outputs["x"] // [frame, particle, axis]
	miss := []float64{x.At(0, 0, 0) - targetX, x.At(0, 0, 1) - targetY}
	vjp, err := run.VJP(ctx, pullback.VJPOptions{
		Cotangents: pullback.Tensors{"x": pullback.New(miss, x.Shape()...)},
		Wrt:        []string{"v", "restitution"},
	})
	if err != nil {
		return 0, nil, err
	}
	return math.Hypot(miss[0], miss[1]), vjp.Gradients, nil
}

// check compares with the closed form. The ball lands at speed g·fall, and leaves with restitution times that.
func check(speed, restitution float64) error {
	fall := math.Sqrt(2 * height / gravity)
	rise := duration - fall
	wantSpeed := targetX / duration
	wantRestitution := (targetY + gravity*rise*rise/2) / (gravity * fall * rise)
	fmt.Printf("speed %.6f (closed form %.6f)\n", speed, wantSpeed)
	fmt.Printf("restitution %.6f (closed form %.6f)\n", restitution, wantRestitution)
	if !(math.Hypot(speed-wantSpeed, restitution-wantRestitution) < 1e-8) {
		return errors.New("the result differs from the closed form")
	}
	return nil
}
