package pullback

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	pb "example.com/pullback/pullbackv1"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/grpc/codes"
)

// SceneFile is what a scene file says, as the arguments of calls.
type SceneFile struct {
	Scene    Scene
	Evaluate EvaluateOptions
	Optimize OptimizeOptions // Its Optimizer is nil if the file has none.

	path        string
	places      map[string]string
	shapeAdvice map[string]string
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
			Inputs: readTensors(scene.GetInputs()), Batch: readTensors(scene.GetBatch()),
			Boxes: scene.GetBoxes(), Bodies: scene.GetBodies(),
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
		path: path, places: response.Places, shapeAdvice: response.ShapeAdvice,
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
	if fault.Reason == "WRONG_SHAPE" {
		located.Message += f.shapeAdvice[fault.Field]
	}
	return &located
}

func (c *Client) readScene(ctx context.Context, path string, text []byte, files map[string]*pb.Tensor) (*pb.ReadSceneResponse, error) {
	request := &pb.ReadSceneRequest{Name: strings.ToValidUTF8(path, "?"), Text: fileTensor(text), Files: files}
	return call[pb.ReadSceneResponse](ctx, c, request)
}

func readNamedFile(scenePath string, text []byte, name string) ([]byte, error) {
	// A server must not choose what leaves this machine.
	if !mentions(text, name) {
		return nil, fmt.Errorf("the server asked for %q, but the scene does not name it", name)
	}
	if !filepath.IsAbs(name) {
		// Join would drop a symbolic link that `..` follows.
		folder, _ := filepath.Split(scenePath)
		name = folder + name
	}
	return os.ReadFile(name)
}

var escapes = regexp.MustCompile(`(\\(u[[:xdigit:]]{4}|x[[:xdigit:]]{2}|["/]))+`)

func mentions(text []byte, name string) bool {
	decoded, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(text))
	unescaped := escapes.ReplaceAllStringFunc(decoded, func(run string) string {
		_ = json.Unmarshal([]byte(`"`+strings.ReplaceAll(run, `\x`, `\u00`)+`"`), &run)
		return run
	})
	return strings.Contains(decoded, name) || strings.Contains(unescaped, name)
}

func fileTensor(data []byte) *pb.Tensor {
	return &pb.Tensor{Dtype: pb.DType_D_TYPE_UINT8, Shape: []int64{int64(len(data))}, Data: data}
}

func badFile(field string, err error) *Error {
	message := strings.TrimPrefix(field+": "+err.Error(), ": ")
	return &Error{Code: codes.InvalidArgument, Message: message, Reason: "BAD_FILE", Field: field}
}
