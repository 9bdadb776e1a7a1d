#ifndef PULLBACK_SERVER_HANDLERS_WIRE_H_
#define PULLBACK_SERVER_HANDLERS_WIRE_H_

// Conversions between the protocol's messages and the core's types.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/rollout/report.h"
#include "core/rollout/selection.h"
#include "core/rollout/vjp.h"
#include "core/scene/bodies.h"
#include "core/scene/scene.h"
#include "core/simulators/outline.h"
#include "core/study/gradient_check.h"
#include "core/study/jacobian.h"
#include "core/study/optimize.h"
#include "pullback/v1/service.pb.h"

namespace pullback::wire {

using Tensors = google::protobuf::Map<std::string, v1::Tensor>;
template <class Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

// Reads the parts of one request. It counts their numbers against one limit, because a few bytes can ask for
// any number of random draws.
class RequestReader {
 public:
  // `admit` is asked before each tensor is made, `may_stand_in` before a large draw, and `yield` while a
  // large body is filled.
  explicit RequestReader(AdmitNumbers admit, std::function<bool()> may_stand_in = nullptr,
                         std::function<absl::Status()> yield = nullptr)
      : admit_(std::move(admit)), may_stand_in_(std::move(may_stand_in)), yield_(std::move(yield)) {}

  absl::StatusOr<TensorMap> ReadTensors(const std::string& field, const Tensors& tensors);
  absl::StatusOr<Scene> ReadScene(const v1::Scene& scene);
  absl::StatusOr<SceneValues> ReadChanges(const v1::SceneChanges& changes);
  absl::StatusOr<std::vector<Term>> ReadObjective(const Repeated<v1::Term>& terms, bool batch_mean = false);
  absl::StatusOr<Optimization> ReadOptimization(const v1::OptimizeRequest& request);
  // With no objective.
  absl::StatusOr<Optimization> ReadOptimizer(const v1::Optimizer& optimizer);
  absl::StatusOr<Tensor> ReadTensor(const std::string& field, const v1::Tensor& tensor,
                                    std::optional<Draw>* draw = nullptr);
  absl::StatusOr<GradientCheck> ReadGradientCheck(const v1::CheckGradientRequest& request);
  absl::StatusOr<UnknownInputs> ReadUnknown(const v1::EstimateRequest& request);
  template <class Request>
  absl::StatusOr<VjpRequest> ReadVjp(const Request& request) {
    ASSIGN_OR_RETURN(TensorMap cotangents, ReadTensors("cotangents", request.cotangents()));
    return VjpRequest{std::move(cotangents),
                      {request.wrt().begin(), request.wrt().end()},
                      request.by_member(),
                      request.adjoint_norms(),
                      request.truncate()};
  }

  // Of the inputs that ReadScene or ReadChanges drew.
  const Draws& draws() const { return draws_; }

 private:
  absl::StatusOr<ShapeOptions> ReadShapeOptions(const std::string& field, const v1::Term& term);
  absl::StatusOr<TensorMap> ReadInputs(const std::string& field, const Tensors& tensors);
  absl::StatusOr<TensorMap> ReadOwnInputs(const std::string& field, const Tensors& tensors);
  absl::StatusOr<Body> ReadBody(const std::string& field, const v1::Body& given, const geometry::Work& work);
  absl::StatusOr<Draw> ReadDraw(const std::string& field, const v1::Tensor& tensor);
  absl::Status ReadParameter(const std::string& field, bool given, const v1::Tensor& tensor, bool has_number,
                             Tensor& parameter);
  absl::Status Count(const std::string& field, const Shape& shape);

  AdmitNumbers admit_;
  std::function<bool()> may_stand_in_;
  std::function<absl::Status()> yield_;
  int64_t values_ = 0;
  Draws draws_;
};

std::vector<OutputRequest> ReadOutputs(const Repeated<v1::Output>& outputs);
Selection ReadSelection(const v1::Selection& selection);
absl::StatusOr<JacobianMode> ReadMode(v1::JacobianMode mode);

template <class Request>
std::optional<uint64_t> ExpectedVersion(const Request& request) {
  return request.has_expected_state_version() ? std::optional(request.expected_state_version())
                                              : std::nullopt;
}

v1::Tensor Write(const Tensor& tensor);
void Write(const TensorMap& tensors, Tensors& out);
v1::TensorLayout Write(DType dtype, const Shape& shape);
v1::SceneChanges Write(const SceneValues& values);
v1::Status Write(const absl::Status& status);
v1::Simulator Write(const Schema& schema);
v1::Report Write(const Report& report);
v1::Warning Write(const Warning& warning);
const char* Write(Stop stop);
v1::Progress Write(const Progress& progress);
v1::GradientComparison Write(const GradientComparison& comparison);
// Nothing, unless the problem is a batch.
void Write(const Problem& problem, const std::vector<absl::Status>& statuses, Repeated<v1::Status>& out);

// Moves the response's tensors into `values`, if it then still fits in a chunk.
absl::Status UsePlainNumbers(google::protobuf::Message& response);

}  // namespace pullback::wire

#endif  // PULLBACK_SERVER_HANDLERS_WIRE_H_
