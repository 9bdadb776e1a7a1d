// The calls that take a scene as text.

#include <algorithm>
#include <utility>

#include "absl/functional/function_ref.h"
#include "core/simulators/registry.h"
#include "reader/scene_names.h"
#include "reader/scene_reader.h"
#include "server/handlers/handlers.h"
#include "server/handlers/wire.h"

namespace pullback {
namespace {

// A message has at most 800 bytes, and each of a scene's places holds the name.
constexpr size_t kMaxNameBytes = 200;

const std::vector<v1::Simulator>& Schemas() {
  static const auto& kSchemas = *[] {
    auto* const schemas = new std::vector<v1::Simulator>;
    for (const Simulator* simulator : AllSimulators()) schemas->push_back(wire::Write(simulator->schema()));
    return schemas;
  }();
  return kSchemas;
}

std::string Abridged(const std::string& name) {
  if (name.size() <= kMaxNameBytes) return name;
  return "..." + name.substr(std::min(name.find('/', name.size() - kMaxNameBytes), name.size()));
}

// `find` gives the bytes of a file, or null.
absl::StatusOr<reader::SceneDocument> Read(const std::string& text,
                                           absl::FunctionRef<const std::string*(const std::string&)> find,
                                           reader::Source& source, Caller& caller) {
  source.budget = [&caller, most_passing = 0.0](double lasting_bytes, double passing_bytes) mutable {
    RETURN_IF_ERROR(caller.yield()());
    const double growth = std::max(passing_bytes - most_passing, 0.0);
    most_passing += growth;
    return caller.Reserve("the scene", lasting_bytes + growth);
  };
  source.open = [&](const std::string& name) -> absl::StatusOr<std::optional<reader::File>> {
    const std::string* const bytes = find(name);
    if (bytes == nullptr) return std::nullopt;
    RETURN_IF_ERROR(source.status = source.budget(0, 2 * static_cast<double>(bytes->size())));
    return reader::File{name, *bytes};
  };
  ASSIGN_OR_RETURN(reader::SceneDocument scene, ReadScene(text, source));
  if (!source.is_partial && source.wanted_files.empty())
    RETURN_IF_ERROR(RespellNames(Schemas(), scene, source.budget));
  return scene;
}

absl::Status Located(const absl::Status& status, const reader::SceneDocument& scene) {
  const std::optional<Violation> violation = ViolationOf(status);
  if (!violation) return status;
  const std::string cause = ReasonOf(status);
  const std::optional<reader::Whereabouts> found = Locate(scene, cause, *violation);
  if (!found) return status;
  // A change takes the place of what the text says.
  const v1::SceneChanges& changes = scene.request.changes();
  const std::string name = violation->field.substr(violation->field.find('.') + 1);
  const std::string key = cause == reason::kUnknownName ? violation->value : name.substr(0, name.find('['));
  if (changes.inputs().contains(key) || changes.batch().contains(key) ||
      changes.settings().fields().contains(key))
    return status;
  return Error(status.code(), cause.c_str(),
               absl::StrCat(found->place, ": ", status.message(), found->advice), violation);
}

}  // namespace

absl::Status Handlers::Handle(const v1::ReadSceneRequest& request, Call<v1::ReadSceneResponse>& call) {
  reader::Source source{Abridged(request.name()), request.partial()};
  const auto find = [&](const std::string& name) {
    return request.files().contains(name) ? &request.files().at(name).data() : nullptr;
  };
  ASSIGN_OR_RETURN(reader::SceneDocument scene, Read(request.text().data(), find, source, call.caller));
  v1::ReadSceneResponse response;
  response.mutable_wanted_files()->insert(source.wanted_files.begin(), source.wanted_files.end());
  response.mutable_places()->insert(scene.locations.begin(), scene.locations.end());
  if (!source.wanted_files.empty()) return call.send(std::move(response));
  *response.mutable_request() = std::move(scene.request);
  if (scene.optimizer) *response.mutable_optimizer() = *std::move(scene.optimizer);
  for (const std::string& path : scene.pictures)
    (*response.mutable_shape_advice())[path] = reader::kPictureAdvice;
  return call.send(std::move(response));
}

absl::Status Handlers::Handle(const v1::GradientRequest& request, Call<v1::GradientResponse>& call) {
  if (request.scene().empty()) return MissingField("scene");
  reader::Source source{"scene"};
  const auto find = [&](const std::string& name) {
    return request.files().contains(name) ? &request.files().at(name) : nullptr;
  };
  ASSIGN_OR_RETURN(reader::SceneDocument scene, Read(request.scene(), find, source, call.caller));
  if (const auto wanted = source.wanted_files.begin(); wanted != source.wanted_files.end())
    return MissingField("files." + wanted->first, ", for " + wanted->second);
  *scene.request.mutable_changes() = request.changes();
  const v1::Selection& selection = scene.request.selection();
  scene.request.set_no_outputs(!scene.request.objective().empty() && selection.ByteSizeLong() == 0);

  const auto send = [&](v1::EvaluateResponse evaluation) {
    for (int member = 0; member < evaluation.member_statuses_size(); ++member) {
      if (const v1::Status& status = evaluation.member_statuses(member); status.code() != 0) {
        return Error(static_cast<absl::StatusCode>(status.code()), reason::kMemberFailed,
                     absl::StrCat("member ", member, " failed: ", status.message()));
      }
    }
    v1::GradientResponse response;
    response.mutable_outputs()->swap(*evaluation.mutable_outputs());
    response.mutable_gradients()->swap(*evaluation.mutable_gradients());
    if (evaluation.has_loss()) response.set_loss(evaluation.loss());
    response.mutable_report()->Swap(evaluation.mutable_report());
    if (!wire::UsePlainNumbers(response).ok()) {
      return Error(
          absl::StatusCode::kResourceExhausted, reason::kTooLarge,
          "the answer has too many numbers for one message; name fewer `outputs` or `wrt`, or call Evaluate");
    }
    return call.send(std::move(response));
  };
  Call<v1::EvaluateResponse> evaluate{call.caller, send};
  return Located(call.caller.Rehearse([&] { return Handle(scene.request, evaluate); }), scene);
}

}  // namespace pullback
