package pullback

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	pb "example.com/pullback/pullbackv1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Error is a failure, whether the server or this client found it.
type Error struct {
	Code    codes.Code
	Message string
	Reason  string // A constant such as UNKNOWN_NAME; empty if gRPC itself ended the call.
	Field   string // The path of the field at fault, such as inputs.mass[3]; empty if there is none.
	Value   string // The value that the field had.
	Rule    string // The rule that the value breaks.
}

func (e *Error) Error() string { return "pullback: " + e.Message }

// GRPCStatus lets [status.Code] read the error.
func (e *Error) GRPCStatus() *status.Status { return status.New(e.Code, e.Message) }

// Is makes the error of a call whose context ended match that context's error.
func (e *Error) Is(target error) bool {
	return target == context.Canceled && e.Code == codes.Canceled ||
		target == context.DeadlineExceeded && e.Code == codes.DeadlineExceeded
}

// Failures holds the errors of a batch's failed members, by member.
type Failures map[int]*Error

func invalid(reason, field, value, rule string) *Error {
	message := fmt.Sprintf("%s is %s, but %s", field, value, rule)
	return &Error{Code: codes.InvalidArgument, Message: message, Reason: reason, Field: field, Value: value, Rule: rule}
}

func fromStatus(s *pb.Status) *Error {
	violation := s.GetViolation()
	return &Error{
		Code: codes.Code(s.GetCode()), Message: s.GetMessage(), Reason: s.GetReason(),
		Field: violation.GetField(), Value: violation.GetValue(), Rule: violation.GetRule(),
	}
}

func fromRPC(err error, address string) *Error {
	if own, ok := errors.AsType[*Error](err); ok {
		return own
	}
	s := status.Convert(err)
	for _, detail := range s.Details() {
		if detail, ok := detail.(*pb.Status); ok {
			return fromStatus(detail)
		}
	}
	if s.Code() == codes.Unavailable {
		return &Error{Code: s.Code(), Message: fmt.Sprintf("cannot reach a server at %s: %s", address, s.Message())}
	}
	return &Error{Code: s.Code(), Message: cmp.Or(s.Message(), s.Code().String())}
}

// readFailures fails with the first failed member's error, unless failures are allowed.
func readFailures(statuses []*pb.Status, allowed bool) (Failures, error) {
	failures := Failures{}
	for member, s := range statuses {
		if s.GetCode() == 0 {
			continue
		}
		failure := fromStatus(s)
		if !allowed {
			failure.Message = fmt.Sprintf("member %d failed (see AllowFailures): %s", member, failure.Message)
			return nil, failure
		}
		failures[member] = failure
	}
	return failures, nil
}
