package pullback

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	pb "example.com/pullback/pullbackv1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const chunkBytes = 1 << 20

// eachTensor visits the tensors in a message, with the paths by which the server's errors name them.
func eachTensor(message protoreflect.Message, path string, visit func(path string, tensor *pb.Tensor)) {
	if !message.IsValid() || message.Descriptor().ParentFile().Package() != "pullback.v1" {
		return
	}
	if tensor, ok := message.Interface().(*pb.Tensor); ok {
		visit(strings.TrimPrefix(path, "."), tensor)
	}
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		path := path
		if name := field.Name(); name != "scene" && name != "changes" {
			path += "." + string(name)
		}
		switch {
		case field.Message() == nil, field.IsMap() && field.MapValue().Message() == nil:
		case field.IsMap():
			value.Map().Range(func(key protoreflect.MapKey, value protoreflect.Value) bool {
				eachTensor(value.Message(), path+"."+key.String(), visit)
				return true
			})
		case field.IsList():
			for i := range value.List().Len() {
				eachTensor(value.List().Get(i).Message(), fmt.Sprintf("%s[%d]", path, i), visit)
			}
		default:
			eachTensor(value.Message(), path, visit)
		}
		return true
	})
}

// detach takes the tensors' bytes out of a request that is too large for one message, and returns them.
func detach(request proto.Message) (parts [][]byte, err error) {
	var tensors []*pb.Tensor
	eachTensor(request.ProtoReflect(), "", func(path string, tensor *pb.Tensor) {
		if isDraw(tensor) {
			return
		}
		valuesToData(tensor)
		// In an attachment the server could not tell where one tensor's bytes end.
		if len(tensor.Data) != byteCount(tensor.Dtype, tensor.Shape) {
			count := len(tensor.Data) / elementBytes(tensor.Dtype)
			err = invalid("MALFORMED_REQUEST", path, fmt.Sprintf("a tensor of %d numbers", count),
				fmt.Sprintf("must fill its shape %v", tensor.Shape))
		}
		if len(tensor.Data) > 0 {
			tensors = append(tensors, tensor)
		}
	})
	if err != nil || len(tensors) == 0 || proto.Size(request) <= chunkBytes {
		return nil, err
	}
	var size uint64
	for _, tensor := range tensors {
		parts = append(parts, tensor.Data)
		tensor.AttachmentOffset = proto.Uint64(size)
		size += uint64(len(tensor.Data))
		tensor.Data = nil
	}
	setAttachment(request, &pb.Attachment{Size: size})
	return parts, nil
}

func setAttachment(message proto.Message, attachment *pb.Attachment) {
	field := message.ProtoReflect().Descriptor().Fields().ByName("attachment")
	message.ProtoReflect().Set(field, protoreflect.ValueOfMessage(attachment.ProtoReflect()))
}

func attachmentOf(message proto.Message) *pb.Attachment {
	if carrier, ok := message.(interface{ GetAttachment() *pb.Attachment }); ok {
		return carrier.GetAttachment()
	}
	return nil
}

// send writes a request and the chunks of what detach took from it.
func send(stream grpc.ClientStream, request proto.Message, parts [][]byte) error {
	if err := stream.SendMsg(request); err != nil {
		return err
	}
	for _, part := range parts {
		for chunk := range slices.Chunk(part, chunkBytes) {
			next := request.ProtoReflect().New().Interface()
			setAttachment(next, &pb.Attachment{Chunk: chunk})
			if err := stream.SendMsg(next); err != nil {
				return err
			}
		}
	}
	return stream.CloseSend()
}

// receive reads a response and its chunks, and leaves each tensor with its own data.
func receive(stream grpc.ClientStream, response proto.Message) error {
	if err := stream.RecvMsg(response); err != nil {
		return err
	}
	size := attachmentOf(response).GetSize()
	var chunks [][]byte
	for filled := uint64(0); filled < size; {
		next := response.ProtoReflect().New().Interface()
		if err := stream.RecvMsg(next); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		chunk := attachmentOf(next).GetChunk()
		if len(chunk) == 0 || uint64(len(chunk)) > size-filled {
			return dataLoss("the server's attachment of %d bytes broke off after %d", size, filled)
		}
		chunks = append(chunks, chunk)
		filled += uint64(len(chunk))
	}
	return attach(response, slices.Concat(chunks...))
}

func attach(response proto.Message, attachment []byte) (err error) {
	eachTensor(response.ProtoReflect(), "", func(path string, tensor *pb.Tensor) {
		size := byteCount(tensor.Dtype, tensor.Shape)
		if tensor.AttachmentOffset != nil && size >= 0 {
			rest := attachment[min(*tensor.AttachmentOffset, uint64(len(attachment))):]
			tensor.Data, tensor.AttachmentOffset = rest[:min(size, len(rest))], nil
		}
		if len(tensor.Data) != size && !isDraw(tensor) {
			err = dataLoss("the server's tensor %s does not fill its shape %v", path, tensor.Shape)
		}
	})
	return err
}

func dataLoss(format string, arguments ...any) *Error {
	return &Error{Code: codes.DataLoss, Message: fmt.Sprintf(format, arguments...)}
}
