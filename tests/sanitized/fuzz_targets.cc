#include "tests/sanitized/fuzz_targets.h"

#include <grpcpp/impl/grpc_library.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "clients/cli/formats/scene_file.h"
#include "core/autodiff/derivatives.h"
#include "core/expression/parser.h"
#include "core/expression/program.h"
#include "core/program/compiler.h"
#include "core/simulators/registry.h"
#include "reader/arrays/npy.h"
#include "server/common/digest.h"
#include "server/handlers/wire.h"
#include "server/transport/request_stream.h"
#include "tests/sanitized/sandbox.h"

namespace pullback::fuzz {
namespace {

const grpc::internal::GrpcLibraryInitializer kGrpc;

// An input of several messages has this between them.
std::vector<std::string> Parts(std::string_view bytes) {
  return absl::StrSplit(std::string(bytes), "<NEXT>");
}

template <class Request, class Response>
void Send(Sandbox& sandbox, const std::string& bytes, std::string& session, std::string& tape) {
  Request request;
  if (!request.ParseFromString(bytes)) return;
  if constexpr (requires { request.session_id(); }) request.set_session_id(session);
  if constexpr (requires { request.open().session_id(); }) request.mutable_open()->set_session_id(session);
  if constexpr (requires { request.tape_id(); }) request.set_tape_id(tape);
  const absl::StatusOr<Response> response = sandbox.Call<Response>(request);
  if (!response.ok()) return;
  if constexpr (requires { response->session(); }) session = response->session().id();
  if constexpr (requires { response->summary(); }) tape = response->summary().tape_id();
}

// Each part is a letter that names a call, and its request. They go to the latest session and tape.
void SendAll(Sandbox& sandbox, const std::vector<std::string>& parts, std::string session = "") {
  static const std::map<char, decltype(&Send<v1::VjpRequest, v1::VjpResponse>)> kCalls = {
      {'a', Send<v1::JacobianRequest, v1::JacobianResponse>},
      {'c', Send<v1::CreateSessionRequest, v1::CreateSessionResponse>},
      {'e', Send<v1::EvaluateRequest, v1::EvaluateResponse>},
      {'g', Send<v1::GetSessionRequest, v1::GetSessionResponse>},
      {'j', Send<v1::JvpRequest, v1::JvpResponse>},
      {'k', Send<v1::CheckGradientRequest, v1::CheckGradientResponse>},
      {'o', Send<v1::OptimizeRequest, v1::OptimizeResponse>},
      {'r', Send<v1::RolloutRequest, v1::RolloutResponse>},
      {'s', Send<v1::EstimateRequest, v1::EstimateResponse>},
      {'t', Send<v1::StepRequest, v1::StepResponse>},
      {'u', Send<v1::UpdateSessionRequest, v1::UpdateSessionResponse>},
      {'v', Send<v1::VjpRequest, v1::VjpResponse>},
      {'w', Send<v1::SweepRequest, v1::SweepResponse>}};
  std::string tape;
  for (const std::string& part : parts) {
    if (kCalls.contains(part[0])) kCalls.at(part[0])(sandbox, part.substr(1), session, tape);
  }
}

void Requests(std::string_view bytes) {
  Sandbox sandbox;
  SendAll(sandbox, Parts(bytes));
}

// The messages of one stream.
void Chunks(std::string_view bytes) {
  const std::vector<std::string> parts = Parts(bytes);
  Sandbox sandbox;
  Caller caller = sandbox.NewCaller();
  auto next = parts.begin();
  const auto read = [&](grpc::ByteBuffer* buffer) {
    if (next == parts.end()) return false;
    const grpc::Slice slice(*next++);
    *buffer = grpc::ByteBuffer(&slice, 1);
    return true;
  };
  RequestStream stream(read, caller);
  for (v1::EvaluateRequest request; stream.Next(request).value_or(false);) {
    ForEachTensor(request, [&](const v1::Tensor& tensor) {
      const absl::StatusOr<Tensor> read = NewReader(caller).ReadTensor("a tensor", tensor);
      Require(!tensor.has_attachment_offset() || !read.ok() || read->size() == 0,
              "a tensor that points into no attachment is refused");
    });
  }
}

// A snapshot less its checksum, which no change would pass, and then calls on its session.
void Snapshots(std::string_view bytes) {
  ReadSnapshot(bytes).IgnoreError();
  std::vector<std::string> parts = Parts(bytes);
  v1::ImportSessionRequest request;
  request.set_chunk(parts[0] + Digest::Of(parts[0]));
  Sandbox sandbox;
  const auto imported = sandbox.Call<v1::ImportSessionResponse>(request);
  if (!imported.ok()) return;
  v1::ExportSessionRequest again;
  again.set_session_id(imported->session().id());
  const auto exported = sandbox.Call<v1::ExportSessionResponse>(again);
  Require(!exported.ok() || bytes.size() > kMaxChunkBytes / 2 || ReadSnapshot(exported->chunk()).ok(),
          "what is exported can be read");
  parts.erase(parts.begin());
  SendAll(sandbox, parts, again.session_id());
}

void Scenes(std::string_view bytes) {
  const std::string text(bytes);
  // It would read whatever a tensor's `file` names.
  if (absl::AsciiStrToLower(text).find("file") != std::string::npos) return;
  const absl::StatusOr<cli::SceneFile> file = cli::ParseScene(text, "scene.yaml");
  if (file.ok()) Sandbox().Call<v1::EvaluateResponse>(file->request).IgnoreError();
}

// A server decodes whatever files a caller sends.
void Files(std::string_view bytes) {
  v1::ReadSceneRequest request;
  request.set_partial(true);
  request.mutable_text()->set_data("inputs: {x: {file: a}, v: {files: [a, a], size: [3, 2]}}");
  (*request.mutable_files())["a"].set_data(std::string(bytes));
  Sandbox().Call<v1::ReadSceneResponse>(request).IgnoreError();
  request.mutable_text()->set_data("inputs: {x: {file: a, spacing: 0.3}}");
  Sandbox().Call<v1::ReadSceneResponse>(request).IgnoreError();

  const absl::StatusOr<client::Array> array = reader::ParseNpy(bytes);
  if (!array.ok()) return;
  Require(ElementCount(array->shape) == std::ssize(array->values), "the numbers fill the shape");
  const absl::StatusOr<client::Array> again = reader::ParseNpy(reader::FormatNpy(*array));
  Require(again.ok() && again->shape == array->shape, "what is written can be read");
}

void Expressions(std::string_view bytes) {
  using autodiff::Sym;
  autodiff::Graph graph;
  const std::vector<Sym> inputs = {graph.NewInput(), graph.NewInput()};
  const auto resolve = [&](const expression::Reference& reference) -> absl::StatusOr<Sym> {
    if (reference.name.starts_with('x') || reference.name == "y")
      return inputs[reference.name == "y" ? 1 : 0];
    return UnknownName("f", reference.name, "variable", {"x", "y"});
  };
  const absl::StatusOr<Sym> value = expression::Parse("f", std::string(bytes), resolve);
  if (!value.ok()) return Require(!value.status().message().empty(), "an error has a message");
  std::vector<Sym> outputs = autodiff::Vjp(graph, inputs, {*value}, {1});
  outputs.push_back(*value);
  Require(expression::Program(graph, inputs, outputs).size() >= 3, "each output is written");
}

// As far as the IR of each mode, which must pass the verifier.
void Programs(std::string_view bytes) try {
  const auto schema = FindSimulator("program").value()->DescribeModel({{"source", std::string(bytes)}});
  if (!schema.ok()) return Require(!absl::IsInternal(schema.status()), "an error is the program's");
  Scene scene{{.settings = {{"steps", 2.0}, {"dt", 0.1}}}, "program", {{"source", std::string(bytes)}}};
  for (const InputSpec& input : (*schema)->inputs) {
    Shape shape;
    for (const auto* axes : {&input.leading, &input.own}) {
      for (const std::string& axis : *axes)
        shape.push_back(axis == "steps" || axis == "D" || axis == "2" ? 2 : 50);
    }
    if (ElementCount(shape) <= 5000)
      scene.inputs[input.name] = Tensor(shape, std::vector(ElementCount(shape), 1.0));
  }
  const absl::StatusOr<Simulation> simulation = Bind(scene);
  if (!simulation.ok()) return;
  const auto variant = program::Compiler().Specialize(*simulation, {}).value();
  for (const auto entry : {schedule::Pipeline::kStep, schedule::Pipeline::kObserve}) {
    for (const Mode mode : {Mode::kValue, Mode::kJvp, Mode::kVjp}) {
      const bool varies = variant->pipeline.step().arrays[0].role == ir::Role::kState;
      Require(variant->pipeline.Finish(entry, mode, varies ? std::set{0} : std::set<int>(), 8).ok(),
              "the IR is sound");
    }
  }
} catch (const ir::TooComplex&) {
  return;
}

}  // namespace

const std::map<std::string, void (*)(std::string_view)>& Targets() {
  static const std::map<std::string, void (*)(std::string_view)> kTargets = {
      {"request", Requests}, {"chunks", Chunks},          {"snapshot", Snapshots}, {"scene", Scenes},
      {"file", Files},       {"expression", Expressions}, {"program", Programs}};
  return kTargets;
}

}  // namespace pullback::fuzz
