#include "clients/cli/sweep/line_writer.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "clients/cli/formats/json.h"
#include "core/base/errors.h"

namespace pullback::cli {
namespace {

using Group = std::vector<std::pair<std::string, client::Array>>;  // By keys as they stand in a line.

absl::Status OtherResults() {
  return absl::InternalError("the server's results are not those of the designs");
}

std::string Key(const std::string& name, bool is_first) {
  return (is_first ? "" : ", ") + JsonString(name) + ": ";
}

absl::StatusOr<client::Array> ReadRows(const v1::Tensor& tensor, int64_t rows) {
  ASSIGN_OR_RETURN(client::Array array, client::FromTensor(tensor));
  if (!array.shape.empty() && array.shape[0] == rows) return array;
  return OtherResults();
}

absl::StatusOr<Group> ReadGroup(const client::Tensors& tensors, int64_t rows) {
  std::map<std::string, client::Array> sorted;
  for (const auto& [name, tensor] : tensors) {
    ASSIGN_OR_RETURN(sorted[name], ReadRows(tensor, rows));
  }
  Group group;
  for (auto& [name, array] : sorted) group.emplace_back(Key(name, group.empty()), std::move(array));
  return group;
}

void AppendGroup(const char* key, const Group& group, int64_t row, std::string& line) {
  absl::StrAppend(&line, ", \"", key, "\": {");
  for (const auto& [name, array] : group) {
    line += name;
    AppendJsonRow(array, row, line);
  }
  line += '}';
}

std::vector<std::string> KeysFor(const std::vector<std::string>& names) {
  std::vector<std::string> keys;
  keys.reserve(names.size());
  for (const std::string& name : names) keys.push_back(Key(name, keys.empty()));
  return keys;
}

class LineWriter {
 public:
  LineWriter(const Designs& all, const std::string& stamp, const v1::SweepHeader& header)
      : columns_(KeysFor(all.columns)),
        labels_(KeysFor(all.labels)),
        ending_(", \"version\": " + JsonString(header.version()) + ", \"device\": " +
                JsonString(header.device()) + ", \"sweep\": " + JsonString(stamp) + "}\n") {}

  absl::Status Read(const v1::SweepResponse& response) {
    const int64_t rows = response.designs_size();
    ASSIGN_OR_RETURN(outputs_, ReadGroup(response.outputs(), rows));
    ASSIGN_OR_RETURN(gradients_, ReadGroup(response.gradients(), rows));
    ASSIGN_OR_RETURN(best_inputs_, ReadGroup(response.best_inputs(), rows));
    ASSIGN_OR_RETURN(best_batch_, ReadGroup(response.best_batch(), rows));
    if (response.has_adjoint_norms()) {
      ASSIGN_OR_RETURN(norms_, ReadRows(response.adjoint_norms(), rows));
    }
    return absl::OkStatus();
  }

  void Write(const Design& design, const v1::DesignResult& result, int64_t row, std::string& line) const {
    const auto code = static_cast<absl::StatusCode>(result.status().code());
    absl::StrAppend(&line, "{\"index\": ", design.index, ", \"status\": \"", absl::StatusCodeToString(code),
                    "\"");
    WriteDesign(design, line);
    if (code == absl::StatusCode::kOk) {
      WriteResults(result, row, line);
    } else {
      absl::StrAppend(&line, ", \"reason\": ", JsonString(result.status().reason()),
                      ", \"message\": ", JsonString(result.status().message()),
                      ", \"outputs\": {}, \"gradients\": {}");
    }
    line += ending_;
  }

 private:
  void WriteDesign(const Design& design, std::string& line) const {
    if (!labels_.empty()) {
      line += ", \"labels\": {";
      for (size_t i = 0; i < labels_.size(); ++i)
        absl::StrAppend(&line, labels_[i], JsonString(design.labels[i]));
      line += '}';
    }
    line += ", \"design\": {";
    for (size_t i = 0; i < columns_.size(); ++i) AppendJsonReal(design.values[i], line += columns_[i]);
    line += '}';
  }

  void WriteResults(const v1::DesignResult& result, int64_t row, std::string& line) const {
    if (result.has_loss()) AppendJsonReal(result.loss(), line += ", \"loss\": ");
    if (!result.stop_reason().empty()) {
      absl::StrAppend(&line, ", \"iterations\": ", result.iterations(),
                      ", \"stop_reason\": ", JsonString(result.stop_reason()));
      AppendGroup("best_inputs", best_inputs_, row, line);
      if (!best_batch_.empty()) AppendGroup("best_batch", best_batch_, row, line);
    }
    AppendGroup("outputs", outputs_, row, line);
    AppendGroup("gradients", gradients_, row, line);
    if (norms_) AppendJsonRow(*norms_, row, line += ", \"adjoint_norms\": ");
    if (!result.warnings().empty()) line += ", \"warnings\": " + JsonStrings(result.warnings());
  }

  const std::vector<std::string> columns_;
  const std::vector<std::string> labels_;
  const std::string ending_;
  Group outputs_;
  Group gradients_;
  Group best_inputs_;
  Group best_batch_;
  std::optional<client::Array> norms_;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> FormatResultLines(const Designs& all, const std::string& stamp,
                                                           std::span<const Design> designs,
                                                           const v1::SweepHeader& header,
                                                           const v1::SweepResponse& response) {
  if (response.designs().empty() || response.designs_size() > std::ssize(designs)) return OtherResults();
  LineWriter writer(all, stamp, header);
  RETURN_IF_ERROR(writer.Read(response));
  std::vector<std::string> lines(response.designs_size());
  for (int row = 0; row < response.designs_size(); ++row) {
    if (row > 0) lines[row].reserve(lines[row - 1].size() * 9 / 8);
    writer.Write(designs[row], response.designs(row), row, lines[row]);
  }
  return lines;
}

}  // namespace pullback::cli
