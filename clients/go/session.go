package pullback

import (
	"context"
	"maps"
	"slices"

	pb "example.com/pullback/pullbackv1"
)

// Session is a scene that is resident on a server, until it or its client is closed.
type Session struct {
	client *Client
	id     string
}

// NewSession makes a scene resident on the server.
func (c *Client) NewSession(ctx context.Context, scene Scene) (*Session, error) {
	message, err := scene.message()
	if err != nil {
		return nil, err
	}
	response, err := call[pb.CreateSessionResponse](ctx, c, &pb.CreateSessionRequest{Scene: message})
	if err != nil {
		return nil, err
	}
	return c.own(response.GetSession().GetId()), nil
}

// Attach takes up a session that is on the server. As any other, it is freed unless it is released.
func (c *Client) Attach(ctx context.Context, id string) (*Session, error) {
	if _, err := call[pb.GetSessionResponse](ctx, c, &pb.GetSessionRequest{SessionId: id}); err != nil {
		return nil, err
	}
	return c.own(id), nil
}

func (c *Client) own(id string) *Session {
	session := &Session{client: c, id: id}
	c.sessions.Store(session, nil)
	return session
}

// Release leaves the session on the server whatever is closed, and gives its id for [Client.Attach].
func (s *Session) Release() string {
	s.client.sessions.Delete(s)
	return s.id
}

// ID gives the session's name on the server.
func (s *Session) ID() string { return s.id }

// Close frees the session and its tapes.
func (s *Session) Close() error {
	if _, open := s.client.sessions.LoadAndDelete(s); !open {
		return nil
	}
	return release[pb.DeleteSessionResponse](s.client, &pb.DeleteSessionRequest{SessionId: s.id})
}

// Info gives the session's settings, input shapes, clock, state version and tapes.
func (s *Session) Info(ctx context.Context) (*pb.Session, error) {
	response, err := call[pb.GetSessionResponse](ctx, s.client, &pb.GetSessionRequest{SessionId: s.id})
	return response.GetSession(), err
}

// Inputs reads the named inputs, or all that Info lists, with boxes and random draws worked out.
func (s *Session) Inputs(ctx context.Context, names ...string) (Tensors, error) {
	if len(names) == 0 {
		info, err := s.Info(ctx)
		if err != nil {
			return nil, err
		}
		names = slices.Collect(maps.Keys(info.GetInputs()))
	}
	response, err := call[pb.GetSessionResponse](ctx, s.client, &pb.GetSessionRequest{SessionId: s.id, Inputs: names})
	if err != nil {
		return nil, err
	}
	return readTensors(response.Inputs), nil
}

// UpdateOptions are the arguments of [Session.Update].
type UpdateOptions struct {
	Changes              Changes
	ResetState           bool    // Returns the current state to the scene's start, as a change to a state input does.
	ExpectedStateVersion *uint64 // Fails with Aborted unless the session's state version is this.
}

// Update changes the scene for all later calls, and returns the new Info. Tapes are not affected.
func (s *Session) Update(ctx context.Context, options UpdateOptions) (*pb.Session, error) {
	changes, err := options.Changes.message()
	if err != nil {
		return nil, err
	}
	response, err := call[pb.UpdateSessionResponse](ctx, s.client, &pb.UpdateSessionRequest{
		SessionId: s.id, Changes: changes, ResetState: options.ResetState,
		ExpectedStateVersion: options.ExpectedStateVersion,
	})
	return response.GetSession(), err
}
