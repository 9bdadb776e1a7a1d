#include "clients/cli/sweep/export.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "clients/cli/formats/files.h"
#include "clients/cli/formats/saved_inputs.h"
#include "clients/cli/sweep/tables/column_names.h"
#include "clients/cli/sweep/tables/csv.h"
#include "core/base/errors.h"
#include "reader/numbers.h"

namespace pullback::cli {
namespace {

constexpr std::array<std::string_view, 6> kFirstKeys = {"index",      "status",      "loss",
                                                        "iterations", "stop_reason", "adjoint_norms"};
constexpr std::array<std::string_view, 5> kLastKeys = {"warnings", "reason", "message", "version", "device"};

// All designs that succeed have the same cells, but for their warnings.
absl::StatusOr<std::vector<std::string>> PathsOf(Results& results) {
  ResultLine model;
  for (const Results::Place& place : results.places()) {
    ASSIGN_OR_RETURN(model, results.LineAt(place, true));
    if (model.status == "OK") break;
  }
  std::vector<std::string> paths;
  for (const ResultLine::Cell& cell : model.cells) {
    if (std::ranges::count(kLastKeys, cell.path) == 0) paths.push_back(cell.path);
  }
  if (paths.empty()) paths = {"index", "status"};
  paths.insert(paths.end(), kLastKeys.begin(), kLastKeys.end());
  return paths;
}

// A line's cells are in the order of `paths`, less any.
std::string FormatRow(const std::vector<std::string>& paths, const ResultLine& line) {
  std::string row;
  auto cell = line.cells.begin();
  for (const std::string& path : paths) {
    if (cell != line.cells.end() && cell->path == path) {
      row += cell->is_number ? cell->text : CsvText(cell->text);
      ++cell;
    }
    row += ',';
  }
  row.back() = '\n';
  return row;
}

// Any other file may be one that the sweep reads.
absl::Status CheckIsReport(const Results& results, const std::string& path,
                           bool (*is_first_line)(const std::string&)) {
  std::string line;
  if (!std::getline(std::ifstream(path), line)) return absl::OkStatus();
  if (std::filesystem::path(path).filename() == results.manifest().table)
    return absl::InvalidArgumentError("cannot write " + path +
                                      ": it has the name of the sweep's table of designs");
  if (is_first_line(line)) return absl::OkStatus();
  return absl::InvalidArgumentError("cannot write " + path +
                                    ": no report wrote what it holds; remove it first");
}

// The inputs that a design sets, whole.
absl::StatusOr<client::Arrays> InputsOfDesign(const std::string& folder, const ResultLine& line) {
  const std::string path = folder + kVariedInputs;
  if (std::error_code error; !std::filesystem::exists(path, error))
    return absl::FailedPreconditionError(path + " is missing; run the sweep's command again to make it");
  ASSIGN_OR_RETURN(SavedInputs varied, ReadSavedInputs(path));
  reader::Names names;
  for (const auto& entry : varied.inputs) names.insert(entry.first);
  for (const ResultLine::Cell& cell : line.cells) {
    if (!cell.path.starts_with("design.")) continue;
    absl::Status other = absl::FailedPreconditionError(absl::StrCat(path, " has no place for ", cell.path));
    const std::optional<ColumnName> column =
        ParseColumnName(cell.path.substr(cell.path.find('.') + 1), names);
    const std::optional<double> value = reader::ParseNumber(cell.text);
    if (!column || !value) return other;
    client::Array& input = varied.inputs[column->input];
    std::span<double> part = input.values;
    for (size_t axis = 0; axis < column->indices.size(); ++axis) {
      const int64_t index = reader::ParseInteger(column->indices[axis]).value_or(-1);
      if (axis == input.shape.size() || index < 0 || index >= input.shape[axis]) return other;
      const size_t size = part.size() / input.shape[axis];
      part = part.subspan(index * size, size);
    }
    std::ranges::fill(part, *value);
  }
  return std::move(varied.inputs);
}

}  // namespace

std::string HeadingOf(const std::string& path) {
  if (!path.starts_with("design.") && !path.starts_with("labels.")) return path;
  const std::string name = path.substr(path.find('.') + 1);
  const bool is_taken = std::ranges::count(kFirstKeys, name) + std::ranges::count(kLastKeys, name) > 0 ||
                        name.find('.') != std::string::npos;
  return is_taken ? path : name;
}

absl::Status WriteCsv(Results& results, const std::string& path) {
  RETURN_IF_ERROR(CheckIsReport(results, path, [](const std::string& line) {
    return line.starts_with(CsvText("index")) && absl::StrContains(line, CsvText("device"));
  }));
  ASSIGN_OR_RETURN(const std::vector<std::string> paths, PathsOf(results));
  return ReplaceFile(path, [&](const Sink& sink) {
    std::string header;
    for (const std::string& cell : paths) absl::StrAppend(&header, CsvText(HeadingOf(cell)), ",");
    header.back() = '\n';
    RETURN_IF_ERROR(sink(header));
    for (const Results::Place& place : results.places()) {
      ASSIGN_OR_RETURN(const ResultLine line, results.LineAt(place, true));
      RETURN_IF_ERROR(sink(FormatRow(paths, line)));
    }
    return absl::OkStatus();
  });
}

absl::Status WriteLines(Results& results, const std::string& path) {
  RETURN_IF_ERROR(
      CheckIsReport(results, path, [](const std::string& line) { return line.starts_with("{\"index\": "); }));
  return ReplaceFile(path, [&](const Sink& sink) {
    for (const Results::Place& place : results.places()) {
      ASSIGN_OR_RETURN(const std::string text, results.TextAt(place));
      RETURN_IF_ERROR(sink(text + "\n"));
    }
    return absl::OkStatus();
  });
}

absl::Status WriteBestInputs(Results& results, const Results::Place& place, const std::string& path) {
  const absl::StatusOr<SavedInputs> earlier = ReadSavedInputs(path);
  if (!earlier.ok())
    RETURN_IF_ERROR(CheckIsReport(results, path, [](const std::string& /*line*/) { return false; }));
  ASSIGN_OR_RETURN(const std::string text, results.TextAt(place));
  ASSIGN_OR_RETURN(const ResultLine line, results.LineAt(place, true));
  const std::string inputs = MemberOf(text, "best_inputs");
  const std::string batch = MemberOf(text, "best_batch");
  std::string json = R"({"format": "pullback-inputs", "version": 1)";
  for (const ResultLine::Cell& cell : line.cells) {
    if (cell.path == "loss") json += ", \"loss\": " + cell.text;
    if (cell.path == "iterations") json += ", \"iteration\": " + cell.text;
  }
  absl::StrAppend(&json, ", \"inputs\": ", inputs.empty() ? "{}" : inputs,
                  ", \"batch\": ", batch.empty() ? "{}" : batch, "}");
  ASSIGN_OR_RETURN(SavedInputs saved, ParseSavedInputs(json, path));
  if (inputs.empty()) {
    ASSIGN_OR_RETURN(saved.inputs, InputsOfDesign(results.folder(), line));
  }
  if (earlier.ok() && earlier->iteration > 0 && earlier->loss < saved.loss) {
    return absl::InvalidArgumentError(absl::StrCat("cannot write ", path, ": its inputs have a lower loss, ",
                                                   earlier->loss, "; remove it first"));
  }
  const std::string given_path = results.folder() + kGivenInputs;
  if (std::error_code error; results.manifest().has_inputs && std::filesystem::exists(given_path, error)) {
    ASSIGN_OR_RETURN(SavedInputs given, ReadSavedInputs(given_path));
    saved.inputs.merge(given.inputs);
    saved.batch.merge(given.batch);
  }
  return ReplaceFile(path, FormatSavedInputs(saved));
}

}  // namespace pullback::cli
