// Probe is this client's part in tests/clients/test_agreement.py, which says what it does.
package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"log"
	"os"

	"example.com/pullback"
	"google.golang.org/grpc"
)

const side = 1024

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: probe ADDRESS HEIGHT_IN HEIGHT_OUT")
	}
	ctx := context.Background()
	options := []grpc.DialOption{pullback.WithToken(os.Getenv("PULLBACK_TOKEN"))}
	if ca := os.Getenv("PULLBACK_TLS_CA"); ca != "" {
		files := pullback.TLS{CA: ca, Cert: os.Getenv("PULLBACK_TLS_CERT"), Key: os.Getenv("PULLBACK_TLS_KEY")}
		options = append(options, must(pullback.WithTLS(files)))
	}
	client := must(pullback.Connect(ctx, os.Args[1], options...))
	defer client.Close()

	ball := must(client.NewSession(ctx, pullback.Scene{
		Simulator: "bounce",
		Settings:  pullback.Settings{"steps": 1, "dt": 0.8},
		Inputs: pullback.Tensors{
			"x": pullback.New([]float64{0, 1.25}, 1, 2), "v": pullback.Vector(2, -1),
			"gravity": pullback.Vector(0, -10), "restitution": pullback.Scalar(0.8),
		},
	}))
	var snapshot bytes.Buffer
	must(0, ball.Export(ctx, &snapshot))
	ball = must(client.Attach(ctx, must(client.Import(ctx, &snapshot)).Release()))
	run := must(ball.Rollout(ctx, pullback.RolloutOptions{KeepTape: true}))
	gradients := must(run.VJP(ctx, pullback.VJPOptions{
		Cotangents: pullback.Tensors{"x": pullback.New([]float64{1, 1}, 1, 1, 2)}, Wrt: []string{"v", "restitution"},
	})).Gradients
	must(os.Stdout.Write(must(json.Marshal(append(gradients["v"].Values(), gradients["restitution"].At())))))

	height := make([]float64, side*side)
	must(binary.Decode(must(os.ReadFile(os.Args[2])), binary.LittleEndian, height))
	water := must(client.Evaluate(ctx, pullback.Scene{
		Simulator: "wave",
		Settings:  pullback.Settings{"steps": 1, "dt": 0.5, "dx": 1},
		Inputs:    pullback.Tensors{"height": pullback.New(height, side, side), "speed": pullback.Scalar(1)},
	}, pullback.EvaluateOptions{Selection: pullback.Selection{Outputs: pullback.Outputs("height")}}))
	raw := must(binary.Append(nil, binary.LittleEndian, water.Outputs["height"].Values()))
	if err := os.WriteFile(os.Args[3], raw, 0o644); err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
