package pullback

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	pb "example.com/pullback/pullbackv1"
	"google.golang.org/protobuf/proto"
)

// Element is a type that a tensor can hold.
type Element interface {
	float64 | float32 | int32 | int64
}

// Tensor is an immutable row-major array. The zero Tensor has no elements, and a call refuses it.
type Tensor struct {
	message *pb.Tensor
}

// Tensors holds tensors by name.
type Tensors map[string]Tensor

// New copies values into a tensor of the given shape, or into a vector if there is no shape.
// If they do not fill the shape, a call that is given the tensor fails and names it.
func New[T Element](values []T, shape ...int) Tensor {
	if len(shape) == 0 {
		shape = []int{len(values)}
	}
	message := &pb.Tensor{Shape: convert[int64](shape)}
	switch any(values).(type) {
	case []float64:
		message.Dtype = pb.DType_D_TYPE_FLOAT64
	case []float32:
		message.Dtype = pb.DType_D_TYPE_FLOAT32
	case []int32:
		message.Dtype = pb.DType_D_TYPE_INT32
	case []int64:
		message.Dtype = pb.DType_D_TYPE_INT64
	}
	// It fails only for types of no fixed size.
	message.Data, _ = binary.Append(nil, binary.LittleEndian, values)
	return Tensor{message}
}

// Scalar makes a tensor with no axes.
func Scalar(value float64) Tensor {
	scalar := Vector(value)
	scalar.message.Shape = nil
	return scalar
}

// Vector makes a tensor with one axis.
func Vector(values ...float64) Tensor { return New(values) }

// FromProto copies a tensor of the contract, such as a random draw for the server to make.
func FromProto(message *pb.Tensor) Tensor {
	if message == nil {
		return Tensor{}
	}
	message = proto.CloneOf(message)
	valuesToData(message)
	return Tensor{message}
}

// Proto copies the tensor into a message of the contract, such as the target of a [Term].
func (t Tensor) Proto() *pb.Tensor {
	if t.message == nil {
		return &pb.Tensor{}
	}
	return proto.CloneOf(t.message)
}

// Shape gives the size of each axis.
func (t Tensor) Shape() []int { return convert[int](t.message.GetShape()) }

// DType gives the type that the elements are stored in.
func (t Tensor) DType() pb.DType { return t.message.GetDtype() }

// Values copies the elements out, in row-major order. A random draw has none.
func (t Tensor) Values() []float64 { return ValuesAs[float64](t) }

// ValuesAs is [Tensor.Values] for any element type. It converts as Go does.
func ValuesAs[T Element](t Tensor) []T {
	values := make([]T, len(t.message.GetData())/elementBytes(t.DType()))
	for i := range values {
		values[i] = element[T](t.message, i)
	}
	return values
}

// At gives one element. Like a slice, it panics if the index is out of range.
func (t Tensor) At(index ...int) float64 {
	shape := t.message.GetShape()
	inRange := len(index) == len(shape) && len(t.message.GetData()) > 0
	flat := 0
	for axis := 0; inRange && axis < len(shape); axis++ {
		inRange = index[axis] >= 0 && index[axis] < int(shape[axis])
		flat = flat*int(shape[axis]) + index[axis]
	}
	if !inRange {
		panic(fmt.Sprintf("pullback: there is no element %v in %v", index, t))
	}
	return element[float64](t.message, flat)
}

// String gives the shape, and the elements if there are few.
func (t Tensor) String() string {
	const mostShown = 16
	if t.message == nil {
		return "the zero Tensor"
	}
	if count := len(t.message.GetData()) / elementBytes(t.DType()); count == 0 || count > mostShown {
		return fmt.Sprintf("Tensor%v", t.Shape())
	}
	return fmt.Sprintf("Tensor%v%v", t.Shape(), t.Values())
}

func element[T Element](message *pb.Tensor, i int) T {
	switch message.Dtype {
	case pb.DType_D_TYPE_FLOAT32:
		return T(math.Float32frombits(binary.LittleEndian.Uint32(message.Data[4*i:])))
	case pb.DType_D_TYPE_INT32:
		return T(int32(binary.LittleEndian.Uint32(message.Data[4*i:])))
	case pb.DType_D_TYPE_INT64:
		return T(int64(binary.LittleEndian.Uint64(message.Data[8*i:])))
	default:
		return T(math.Float64frombits(binary.LittleEndian.Uint64(message.Data[8*i:])))
	}
}

func elementBytes(dtype pb.DType) int {
	switch dtype {
	case pb.DType_D_TYPE_UINT8:
		return 1
	case pb.DType_D_TYPE_FLOAT32, pb.DType_D_TYPE_INT32:
		return 4
	default:
		return 8
	}
}

// byteCount gives the size of a tensor's data, or -1 if an axis is negative or the size is absurd.
func byteCount(dtype pb.DType, shape []int64) int {
	count := int64(elementBytes(dtype))
	for _, size := range shape {
		if size < 0 || size > 0 && count > math.MaxInt/size {
			return -1
		}
		count *= size
	}
	return int(count)
}

// valuesToData gives a tensor of plain numbers the form that can be read and attached.
func valuesToData(message *pb.Tensor) {
	if len(message.Values) == 0 || len(message.Data) > 0 {
		return
	}
	vector := New(message.Values).message
	if len(message.Shape) == 0 && len(message.Values) > 1 {
		message.Shape = vector.Shape
	}
	message.Dtype, message.Data, message.Values = vector.Dtype, vector.Data, nil
}

func convert[To, From int | int64](numbers []From) []To {
	converted := make([]To, len(numbers))
	for i, number := range numbers {
		converted[i] = To(number)
	}
	return converted
}

// messages gives tensors that a request may change. They share the immutable bytes.
func (tensors Tensors) messages() map[string]*pb.Tensor {
	messages := make(map[string]*pb.Tensor, len(tensors))
	for name, tensor := range tensors {
		if m := tensor.message; m != nil && !isDraw(m) {
			messages[name] = &pb.Tensor{Dtype: m.Dtype, Shape: slices.Clone(m.Shape), Data: m.Data, Values: m.Values}
		} else {
			messages[name] = tensor.Proto()
		}
	}
	return messages
}

func isDraw(message *pb.Tensor) bool {
	return message.Normal != nil || message.Uniform != nil || message.Path != nil
}

// readTensors takes over the tensors of a response.
func readTensors(messages map[string]*pb.Tensor) Tensors {
	tensors := make(Tensors, len(messages))
	for name, message := range messages {
		tensors[name] = Tensor{message}
	}
	return tensors
}
