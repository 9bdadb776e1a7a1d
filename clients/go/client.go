// Package pullback is the client of Pullback, a gRPC service for differentiable physics.
//
// Tensors of any size travel within gRPC's default limits. A call's context cancels it on the server too, and
// its failure is an [*Error]. Results are [frame, ...], or [member, frame, ...] for a batch.
package pullback

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"time"

	pb "example.com/pullback/pullbackv1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

const releaseTimeout = 5 * time.Second

// Client is a connection to one server. Goroutines may share it and its sessions.
type Client struct {
	connection *grpc.ClientConn
	sessions   sync.Map // The open *Session values, as keys.
}

// WithDevice is an option of [Connect] that says where its calls run: "cpu" or "cuda". By default a server with a
// GPU keeps small scenes on its CPU.
func WithDevice(device string) grpc.DialOption {
	return grpc.WithPerRPCCredentials(deviceHeader(device))
}

type deviceHeader string

func (d deviceHeader) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"x-device": string(d)}, nil
}

func (deviceHeader) RequireTransportSecurity() bool { return false }

// resolveOnDial leaves a name to the dialer, which looks it up for each attempt to connect. A restarted pod has
// a new address, which gRPC's own resolver would look up only every 30 s, a setting of the whole process.
type resolveOnDial struct{}

func (resolveOnDial) Scheme() string { return "dns" }

func (resolveOnDial) Build(target resolver.Target, conn resolver.ClientConn, options resolver.BuildOptions) (resolver.Resolver, error) {
	// The dialer knows neither a DNS server that the target names, nor gRPC's default port.
	if _, _, err := net.SplitHostPort(target.Endpoint()); err != nil || target.URL.Host != "" {
		return resolver.Get("dns").Build(target, conn, options)
	}
	return resolver.Get("passthrough").Build(target, conn, options)
}

// Connect fails unless a Pullback server answers at the address. It uses plain text and no token, unless options
// such as [WithTLS] and [WithToken] say otherwise.
func Connect(ctx context.Context, address string, options ...grpc.DialOption) (*Client, error) {
	options = append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		// Pings keep a long silent call alive through routers, and find a server that has gone without a word.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: time.Minute, Timeout: time.Minute}),
		// gRPC's own back-off grows to two minutes, long after a server has restarted.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 20 * time.Second, // gRPC's default, which this option would otherwise clear.
		}),
		grpc.WithResolvers(resolveOnDial{}),
	}, options...)
	allowPlaintext(address, options)
	connection, err := grpc.NewClient(address, options...)
	if err != nil && strings.Contains(err.Error(), "require transport level security") {
		message := "the token would go to " + address + " in clear text; add WithTLS, or on a network that you trust AllowPlaintextToken"
		return nil, &Error{Code: codes.InvalidArgument, Message: message, Reason: "INVALID_VALUE", Field: "token"}
	}
	if err != nil {
		return nil, &Error{Code: codes.InvalidArgument, Message: err.Error(), Field: "address", Value: address}
	}
	client := &Client{connection: connection}
	if _, err := client.Info(ctx); err != nil {
		_ = connection.Close()
		return nil, err
	}
	return client, nil
}

// Close frees the client's sessions and ends its calls.
func (c *Client) Close() error {
	var err error
	for session := range c.sessions.Range {
		// A server that does not answer would cost each of the others a timeout too.
		if err = session.(*Session).Close(); err != nil {
			break
		}
	}
	c.sessions.Clear()
	if closing := c.connection.Close(); status.Code(closing) != codes.Canceled {
		return errors.Join(err, closing)
	}
	return err
}

// Stub gives the generated client on the same connection, for calls that this package does not wrap.
func (c *Client) Stub() pb.PullbackServiceClient { return pb.NewPullbackServiceClient(c.connection) }

// Info gives the server's version, devices and limits.
func (c *Client) Info(ctx context.Context) (*pb.GetServerInfoResponse, error) {
	return call[pb.GetServerInfoResponse](ctx, c, &pb.GetServerInfoRequest{})
}

// Simulators gives every simulator's schema.
func (c *Client) Simulators(ctx context.Context) ([]*pb.Simulator, error) {
	response, err := call[pb.ListSimulatorsResponse](ctx, c, &pb.ListSimulatorsRequest{})
	return response.GetSimulators(), err
}

// Describe gives one simulator's schema.
func (c *Client) Describe(ctx context.Context, name string) (*pb.Simulator, error) {
	response, err := call[pb.DescribeSimulatorResponse](ctx, c, &pb.DescribeSimulatorRequest{Name: name})
	return response.GetSimulator(), err
}

// DescribeModel checks a model, such as a program's {"source": text}, and gives the schema with its own names.
func (c *Client) DescribeModel(ctx context.Context, name string, model Settings) (*pb.Simulator, error) {
	message, err := model.message("model")
	if err != nil {
		return nil, err
	}
	response, err := call[pb.DescribeSimulatorResponse](ctx, c, &pb.DescribeSimulatorRequest{Name: name, Model: message})
	return response.GetSimulator(), err
}

// Sessions lists this user's sessions, including those of other clients.
func (c *Client) Sessions(ctx context.Context) ([]*pb.Session, error) {
	response, err := call[pb.ListSessionsResponse](ctx, c, &pb.ListSessionsRequest{})
	return response.GetSessions(), err
}

// Estimate checks a scene and gives its shapes and memory, without running it.
func (c *Client) Estimate(ctx context.Context, scene Scene, selection Selection) (*pb.EstimateResponse, error) {
	message, err := scene.message()
	if err != nil {
		return nil, err
	}
	return call[pb.EstimateResponse](ctx, c, &pb.EstimateRequest{Scene: message, Selection: selection.message()})
}

// release frees something on the server, even if the context of the work that used it has ended.
func release[T any, P message[T]](c *Client, request proto.Message) error {
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	if _, err := call[T, P](ctx, c, request); status.Code(err) != codes.NotFound {
		return err
	}
	return nil
}
