package pullback

import (
	"context"
	"errors"
	"io"
	"iter"
	"strings"

	pb "example.com/pullback/pullbackv1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

type message[T any] interface {
	*T
	proto.Message
}

// responses makes the call that takes the request, which it changes. Leaving the loop cancels the call.
func responses[T any, P message[T]](ctx context.Context, c *Client, request proto.Message) iter.Seq2[P, error] {
	return func(yield func(P, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := c.open(ctx, request)
		for err == nil {
			response := P(new(T))
			if err = receive(stream, response); err == nil && !yield(response, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, fromRPC(err, c.connection.Target()))
		}
	}
}

// call makes a call that has one response.
func call[T any, P message[T]](ctx context.Context, c *Client, request proto.Message) (P, error) {
	var only P
	for response, err := range responses[T, P](ctx, c, request) {
		if err != nil {
			return nil, err
		}
		only = response
	}
	if only == nil {
		return nil, dataLoss("the server sent no response")
	}
	return only, nil
}

func (c *Client) open(ctx context.Context, request proto.Message) (grpc.ClientStream, error) {
	parts, err := detach(request)
	if err != nil {
		return nil, err
	}
	name := strings.TrimSuffix(string(request.ProtoReflect().Descriptor().Name()), "Request")
	// On the wire every kind of call is a two-way stream.
	stream, err := c.connection.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true},
		"/"+pb.PullbackService_ServiceDesc.ServiceName+"/"+name)
	if err != nil {
		return nil, err
	}
	// EOF means that the server has ended the call. Reading tells why.
	if err := send(stream, request, parts); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return stream, nil
}
