package pullback

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	pb "example.com/pullback/pullbackv1"
	"google.golang.org/grpc/codes"
)

// SceneFile is what a scene file says, as the arguments of calls.
type SceneFile struct {
	Scene    Scene
	Evaluate EvaluateOptions
	Optimize OptimizeOptions // Its Optimizer is nil if the file has none.

	path   string
	places map[string]string
}

// ReadScene has the server read a JSON or YAML scene file, with the files that it names.
func (c *Client) ReadScene(ctx context.Context, path string) (*SceneFile, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, badFile("", err)
	}
	response, err := c.readScene(ctx, path, text, nil)
	if err == nil && len(response.WantedFiles) > 0 {
		files := map[string]*pb.Tensor{}
		for name, field := range response.WantedFiles {
			data, err := readNamedFile(path, text, name)
			if err != nil {
				return nil, (&SceneFile{path: path, places: response.Places}).Locate(badFile(field, err))
			}
			files[name] = fileTensor(data)
		}
		response, err = c.readScene(ctx, path, text, files)
	}
	if err != nil {
		return nil, err
	}
	request, scene, selection := response.GetRequest(), response.GetRequest().GetScene(), response.GetRequest().GetSelection()
	return &SceneFile{
		Scene: Scene{
			Simulator: scene.GetSimulator(), Settings: scene.GetSettings().AsMap(), Model: scene.GetModel().AsMap(),
			Inputs: readTensors(scene.GetInputs()), Batch: readTensors(scene.GetBatch()), Boxes: scene.GetBoxes(),
		},
		Evaluate: EvaluateOptions{
			Selection:  Selection{selection.GetOutputs(), convert[int](selection.GetFrames()), int(selection.GetEvery())},
			Cotangents: readTensors(request.GetCotangents()), Objective: request.GetObjective(),
			BatchMean: request.GetBatchMean(), Wrt: request.GetWrt(), ByMember: request.GetByMember(),
			AdjointNorms: request.GetAdjointNorms(), Truncate: int(request.GetTruncate()),
		},
		Optimize: OptimizeOptions{
			Objective: request.GetObjective(), Optimizer: response.Optimizer,
			Truncate: int(request.GetTruncate()), BatchMean: request.GetBatchMean(),
		},
		path: path, places: response.Places,
	}, nil
}

// Locate puts the file and line of the field at fault before the message of an error from a call on this scene.
func (f *SceneFile) Locate(err error) error {
	fault, ok := errors.AsType[*Error](err)
	if !ok || fault.Field == "" {
		return err
	}
	located, place, path := *fault, f.path, fault.Field
	if fault.Reason == "UNKNOWN_NAME" {
		path += "." + fault.Value
	}
	for ; path != ""; path = path[:max(strings.LastIndexAny(path, ".["), 0)] {
		if found, ok := f.places[path]; ok {
			place = found
			break
		}
	}
	located.Message = place + ": " + fault.Message
	return &located
}

func (c *Client) readScene(ctx context.Context, path string, text []byte, files map[string]*pb.Tensor) (*pb.ReadSceneResponse, error) {
	request := &pb.ReadSceneRequest{Name: strings.ToValidUTF8(path, "?"), Text: fileTensor(text), Files: files}
	return call[pb.ReadSceneResponse](ctx, c, request)
}

// A server must not choose what leaves this machine, so the name must be in the scene's text.
func readNamedFile(scenePath string, text []byte, name string) ([]byte, error) {
	if !bytes.Contains(bytes.ReplaceAll(text, []byte{0}, nil), []byte(name)) {
		return nil, fmt.Errorf("%q must stand in the scene as it is, with no escapes", name)
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(filepath.Dir(scenePath), name)
	}
	return os.ReadFile(name)
}

func fileTensor(data []byte) *pb.Tensor {
	return &pb.Tensor{Dtype: pb.DType_D_TYPE_UINT8, Shape: []int64{int64(len(data))}, Data: data}
}

func badFile(field string, err error) *Error {
	message := strings.TrimPrefix(field+": "+err.Error(), ": ")
	return &Error{Code: codes.InvalidArgument, Message: message, Reason: "BAD_FILE", Field: field}
}
