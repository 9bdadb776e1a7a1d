#include "clients/cli/sweep/result_line.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "rapidjson/memorystream.h"
#include "rapidjson/reader.h"

namespace pullback::cli {
namespace {

// Numbers stay as they were written, and a line of any depth needs no stack.
constexpr unsigned kFlags = rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseIterativeFlag;

// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): that is how RapidJSON's handlers work.
class Flattener : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Flattener> {
 public:
  Flattener(std::vector<ResultLine::Cell>& cells, bool deep) : cells_(cells), deep_(deep) {}

  bool StartObject() { return Open(-1); }
  bool StartArray() { return Open(0); }
  bool EndObject(unsigned /*members*/) { return Close(); }
  bool EndArray(unsigned /*items*/) { return Close(); }
  bool Key(const char* text, unsigned size, bool /*copy*/) {
    path_.resize(levels_.back().path_size);
    path_.append(levels_.size() > 1 ? "." : "").append(text, size);
    return true;
  }
  bool RawNumber(const char* text, unsigned size, bool /*copy*/) { return Add({text, size}, true); }
  bool String(const char* text, unsigned size, bool /*copy*/) { return Add({text, size}, false); }
  bool Default() { return Add("", true); }

 private:
  struct Level {
    size_t path_size;
    int64_t items;  // -1 in an object.
  };

  void Advance() {
    if (!deep_ || levels_.empty() || levels_.back().items < 0) return;
    path_.resize(levels_.back().path_size);
    absl::StrAppend(&path_, "[", levels_.back().items++, "]");
  }
  bool Open(int64_t items) {
    Advance();
    levels_.push_back({path_.size(), items});
    return true;
  }
  bool Close() {
    levels_.pop_back();
    return true;
  }
  bool Add(std::string_view text, bool is_number) {
    if (path_ == "warnings") {
      if (cells_.empty() || cells_.back().path != path_) cells_.push_back({path_, "", false});
      cells_.back().text.append(cells_.back().text.empty() ? "" : " ").append(text);
      return true;
    }
    Advance();
    if (deep_ || levels_.size() == 1) cells_.push_back({path_, std::string(text), is_number});
    return true;
  }

  std::vector<ResultLine::Cell>& cells_;
  const bool deep_;
  std::vector<Level> levels_;
  std::string path_;
};

struct Finder : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Finder> {
  Finder(const rapidjson::MemoryStream& stream, const char* key) : stream(stream), key(key) {}

  bool StartObject() { return ++depth > 0; }
  bool EndObject(unsigned /*members*/) { return --depth >= 0; }
  bool Key(const char* text, unsigned size, bool /*copy*/) {
    if (depth == 1 && key == std::string_view(text, size)) start = stream.Tell();
    return true;
  }

  const rapidjson::MemoryStream& stream;
  std::string_view key;
  int depth = 0;
  size_t start = 0;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

}  // namespace

std::optional<ResultLine> ParseResultLine(std::string_view text, bool deep) {
  ResultLine line;
  rapidjson::MemoryStream stream(text.data(), text.size());
  Flattener flattener(line.cells, deep);
  if (rapidjson::Reader().Parse<kFlags>(stream, flattener).IsError() || stream.Tell() != text.size())
    return std::nullopt;
  for (const ResultLine::Cell& cell : line.cells) {
    if (cell.path == "index" && !absl::SimpleAtoi(cell.text, &line.index)) return std::nullopt;
    if (cell.path == "status") line.status = cell.text;
    if (cell.path == "sweep") line.stamp = cell.text;
  }
  std::erase_if(line.cells, [](const ResultLine::Cell& cell) { return cell.path == "sweep"; });
  if (line.index < 0 || line.status.empty()) return std::nullopt;
  return line;
}

std::string MemberOf(std::string_view text, const char* key) {
  rapidjson::MemoryStream stream(text.data(), text.size());
  Finder finder(stream, key);
  rapidjson::Reader().Parse<kFlags>(stream, finder);
  const size_t first = text.find('{', finder.start);
  if (finder.start == 0 || first == std::string_view::npos) return "";
  return std::string(text.substr(first, text.find('}', first) + 1 - first));
}

}  // namespace pullback::cli
