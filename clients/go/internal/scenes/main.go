// Scenes is this client's part in tests/clients/test_scene_files_everywhere.py, which says what it does.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"example.com/pullback"
)

func main() {
	ctx := context.Background()
	client, err := pullback.Connect(ctx, os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	for _, path := range os.Args[2:] {
		answer, err := evaluate(ctx, client, path)
		if err != nil {
			answer = err.Error()
		}
		if err := json.NewEncoder(os.Stdout).Encode(answer); err != nil {
			log.Fatal(err)
		}
	}
}

func evaluate(ctx context.Context, client *pullback.Client, path string) (any, error) {
	file, err := client.ReadScene(ctx, path)
	if err != nil {
		return nil, err
	}
	result, err := client.Evaluate(ctx, file.Scene, file.Evaluate)
	if err != nil {
		return nil, file.Locate(err)
	}
	answer := map[string]float64{"loss": result.Loss}
	for name, output := range result.Outputs {
		for _, value := range output.Values() {
			answer[name] += value
		}
	}
	return answer, nil
}
