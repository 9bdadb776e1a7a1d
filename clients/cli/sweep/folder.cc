#include "clients/cli/sweep/folder.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "clients/cli/formats/files.h"
#include "clients/cli/formats/json.h"
#include "core/base/errors.h"
#include "reader/field.h"
#include "reader/numbers.h"
#include "reader/sweep_plan.h"

namespace pullback::cli {
namespace {

namespace fs = std::filesystem;

constexpr char kFormat[] = "pullback-sweep";
constexpr int kVersion = 1;
constexpr char kManifest[] = "/sweep.json";

std::string Format(const Manifest& manifest, const std::string& scene) {
  return JsonObject({{"format", JsonString(kFormat)},
                     {"version", absl::StrCat(kVersion)},
                     {"scene", JsonString(fs::path(scene).filename().string())},
                     {"simulator", JsonString(manifest.simulator)},
                     {"designs", absl::StrCat(manifest.designs)},
                     {"table", JsonString(manifest.table)},
                     {"inputs", manifest.has_inputs ? "true" : "false"},
                     {"defaults", absl::StrCat(manifest.defaults)},
                     {"fingerprint", JsonString(manifest.fingerprint)}}) +
         "\n";
}

absl::Status KeepInputs(const std::string& path, const SavedInputs& inputs) {
  const std::string text = FormatSavedInputs(inputs);
  RETURN_IF_ERROR(CreateFile(path, text));
  const absl::StatusOr<SavedInputs> held = ReadSavedInputs(path);
  if (held.ok() && FormatSavedInputs(*held) == text) return absl::OkStatus();
  return absl::FailedPreconditionError(
      path + " does not hold the --inputs of this sweep, which keeps them under that name; move it away");
}

}  // namespace

std::string Shard::Name() const { return absl::StrCat("shard-", index, "-of-", count); }

std::optional<Shard> ParseShard(std::string_view text) {
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos) return std::nullopt;
  const Shard shard{reader::ParseInteger(text.substr(0, slash)).value_or(-1),
                    reader::ParseInteger(text.substr(slash + 1)).value_or(0)};
  if (shard.index < 0 || shard.index >= shard.count || shard.count > reader::kMaxDesigns) return std::nullopt;
  return shard;
}

std::optional<Shard> ShardOfFile(const std::string& path) {
  const std::string stem = fs::path(path).stem();
  const std::optional<Shard> shard = ParseShard(absl::StrReplaceAll(stem, {{"shard-", ""}, {"-of-", "/"}}));
  return shard && shard->Name() == stem ? shard : std::nullopt;
}

absl::StatusOr<Manifest> ReadManifest(const std::string& folder) {
  reader::Source source{folder + kManifest};
  ASSIGN_OR_RETURN(std::string text, ReadFile(source.file_name, reader::kMaxDocumentBytes));
  ASSIGN_OR_RETURN(const auto root, reader::ParseDocument(std::move(text), source.file_name));
  const reader::Field whole(*root, source);
  Manifest manifest{.defaults = 1};
  // A later release may add keys.
  for (const auto& [key, value] : whole.Entries()) {
    if (key == "format" && value.Name() != kFormat) value.Expected(kFormat);
    if (key == "version" && value.Integer(1) > kVersion) value.Fail("is of a later release; use that one");
    if (key == "fingerprint") manifest.fingerprint = value.Name();
    if (key == "simulator") manifest.simulator = value.Name();
    if (key == "inputs") manifest.has_inputs = value.Bool();
    if (key == "defaults") manifest.defaults = value.Integer(1);
    if (key == "table") manifest.table = value.node().text;
    if (key == "designs") manifest.designs = value.Integer(1);
  }
  if (manifest.fingerprint.empty() || manifest.designs < 1 || manifest.designs > reader::kMaxDesigns)
    whole.Fail("is not the manifest of a sweep");
  RETURN_IF_ERROR(source.status);
  return manifest;
}

absl::Status ClaimFolder(const std::string& folder, const Manifest& manifest, const std::string& scene,
                         const SavedInputs& inputs) {
  std::error_code error;
  fs::create_directories(folder, error);
  // In this order, since another shard that starts now writes its manifest first.
  const absl::StatusOr<std::vector<std::string>> files = ResultFiles(folder);
  if (!files.ok())
    return error ? absl::InvalidArgumentError("cannot make the folder " + folder + ": " + error.message())
                 : files.status();
  if (!fs::exists(folder + kManifest, error)) {
    if (!files->empty())
      return absl::FailedPreconditionError(
          files->front() +
          " is not of this sweep, for there is no sweep.json beside it; choose another --out");
    if (manifest.has_inputs) RETURN_IF_ERROR(KeepInputs(folder + kGivenInputs, inputs));
    RETURN_IF_ERROR(CreateFile(folder + kManifest, Format(manifest, scene)));
  }
  ASSIGN_OR_RETURN(const Manifest held, ReadManifest(folder));
  if (held.fingerprint == manifest.fingerprint) return absl::OkStatus();
  const bool looks_alike = held.designs == manifest.designs && held.simulator == manifest.simulator;
  return absl::FailedPreconditionError(
      absl::StrCat(folder, " holds a different sweep, ",
                   looks_alike ? "with another scene, request or designs"
                               : absl::StrCat("of ", held.designs, " designs of ", held.simulator),
                   "; choose another --out"));
}

absl::Status CheckStamp(const std::string& stamp, const Manifest& manifest, const std::string& path) {
  if (stamp == manifest.Stamp()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      path + " has results of a different sweep than the sweep.json beside it; move it away");
}

absl::StatusOr<std::vector<std::string>> ResultFiles(const std::string& folder) {
  std::error_code error;
  std::vector<std::string> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().extension() == ".jsonl" && !entry.path().filename().string().starts_with('.'))
      paths.push_back(entry.path());
  }
  if (error) return absl::InvalidArgumentError("cannot read the folder " + folder + ": " + error.message());
  std::ranges::sort(paths);
  return paths;
}

absl::Status ForEachLine(const std::string& path,
                         const std::function<absl::Status(const std::string&, int64_t)>& take) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return SystemError("read", path);
  int64_t offset = 0;
  for (std::string line; std::getline(file, line); offset += std::ssize(line) + 1)
    RETURN_IF_ERROR(take(line, offset));
  return file.bad() ? SystemError("read", path) : absl::OkStatus();
}

}  // namespace pullback::cli
