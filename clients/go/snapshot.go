package pullback

import (
	"context"
	"io"

	pb "example.com/pullback/pullbackv1"
)

// Export writes a snapshot for [Client.Import], with all of the session but its tapes.
func (s *Session) Export(ctx context.Context, to io.Writer) error {
	for response, err := range responses[pb.ExportSessionResponse](ctx, s.client, &pb.ExportSessionRequest{SessionId: s.id}) {
		if err != nil {
			return err
		}
		if _, err := to.Write(response.Chunk); err != nil {
			return err
		}
	}
	return nil
}

// Import makes a new session from a snapshot.
func (c *Client) Import(ctx context.Context, from io.Reader) (*Session, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.Stub().ImportSession(ctx)
	if err != nil {
		return nil, fromRPC(err, c.connection.Target())
	}
	for {
		chunk, err := io.ReadAll(io.LimitReader(from, chunkBytes))
		if err != nil {
			return nil, err
		}
		// Sending fails once the server has ended the call. Receiving tells why.
		if stream.Send(&pb.ImportSessionRequest{Chunk: chunk}) != nil || len(chunk) < chunkBytes {
			break
		}
	}
	response, err := stream.CloseAndRecv()
	if err != nil {
		return nil, fromRPC(err, c.connection.Target())
	}
	return c.own(response.GetSession().GetId()), nil
}
