#include "reader/document.h"

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/base/errors.h"
#include "rapidjson/reader.h"
#include "reader/encoding.h"
#include "yaml-cpp/eventhandler.h"
#include "yaml-cpp/exceptions.h"
#include "yaml-cpp/parser.h"

namespace pullback::reader {
namespace {

// A map in `model` is three levels of a protocol buffer, and those may be 100 deep.
constexpr size_t kMaxDepth = 24;
constexpr size_t kMaxAliasedValues = 4'000'000;
constexpr size_t kTextBytesPerValue = 32;
// Of memory, for a node and what is made of it, or for a token that yaml-cpp holds.
constexpr size_t kBytesPerValue = 400;
constexpr size_t kValuesPerReport = 1 << 12;

// An exception is the only way for a handler to stop yaml-cpp. None leaves this file.
struct Refusal {
  int line;
  std::string reason;
};

Refusal TooDeep(int line) {
  return {line, absl::StrCat("lists and maps are nested more than ", kMaxDepth, " deep")};
}

// Builds the tree from the parser's events. YAML::Node would hide duplicate keys and cyclic aliases.
class TreeBuilder : public YAML::EventHandler {
 public:
  explicit TreeBuilder(const Budget& budget) : budget_(budget) {}

  const std::shared_ptr<const DocumentNode>& root() const { return root_; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (root_) throw Refusal{mark.line + 1, "a second document starts here, but the file must hold only one"};
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Add(Start(DocumentNode::Kind::kNull, mark, "", anchor));
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    if (!IsUtf8(text)) {
      throw Refusal{mark.line + 1, "the text is not UTF-8"};
    }
    Subtree scalar =
        Start(tag == "!" ? DocumentNode::Kind::kQuoted : DocumentNode::Kind::kPlain, mark, tag, anchor);
    scalar.node->text = text;
    scalar.values += text.size() / kTextBytesPerValue;
    Add(scalar);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto anchored = anchored_.find(anchor);
    if (anchored == anchored_.end()) throw Refusal{mark.line + 1, "an alias refers to a value that holds it"};
    aliased_values_ += anchored->second.values;
    if (aliased_values_ > kMaxAliasedValues) {
      throw Refusal{mark.line + 1,
                    absl::StrCat("aliases expand to more than ", kMaxAliasedValues, " values")};
    }
    CheckDepth(mark, anchored->second.depth);
    Count(anchored->second.values);
    Add(anchored->second);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back(Start(DocumentNode::Kind::kList, mark, tag, anchor));
  }
  void OnSequenceEnd() override { Close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back(Start(DocumentNode::Kind::kMap, mark, tag, anchor));
  }
  void OnMapEnd() override { Close(); }

 private:
  // A node, and how large it is with its aliases followed.
  struct Subtree {
    std::shared_ptr<DocumentNode> node;
    YAML::anchor_t anchor = YAML::NullAnchor;
    size_t values = 1;
    size_t depth = 1;
  };

  void CheckDepth(const YAML::Mark& mark, size_t depth) const {
    if (open_.size() + depth > kMaxDepth) throw TooDeep(mark.line + 1);
  }

  void Count(size_t values) {
    unreported_values_ += values;
    if (unreported_values_ < kValuesPerReport) return;
    const size_t bytes = std::exchange(unreported_values_, 0) * kBytesPerValue;
    if (absl::Status status = budget_(static_cast<double>(bytes), 0); !status.ok()) throw std::move(status);
  }

  Subtree Start(DocumentNode::Kind kind, const YAML::Mark& mark, const std::string& tag,
                YAML::anchor_t anchor) {
    if (!tag.empty() && tag != "?" && tag != "!") {
      throw Refusal{mark.line + 1, absl::StrCat("YAML tags such as ", tag, " are not supported")};
    }
    CheckDepth(mark, 1);
    Count(1);
    return {std::make_shared<DocumentNode>(DocumentNode{kind, mark.line + 1}), anchor};
  }

  void Close() {
    const Subtree closed = std::move(open_.back());
    open_.pop_back();
    Add(closed);
  }

  void Add(const Subtree& child) {
    if (child.anchor != YAML::NullAnchor) anchored_.emplace(child.anchor, child);
    if (open_.empty()) {
      root_ = child.node;
      return;
    }
    Subtree& parent = open_.back();
    parent.node->children.push_back(child.node);
    parent.values += child.values;
    parent.depth = std::max(parent.depth, child.depth + 1);
  }

  const Budget& budget_;
  size_t unreported_values_ = 0;
  std::shared_ptr<const DocumentNode> root_;
  std::vector<Subtree> open_;
  std::map<YAML::anchor_t, Subtree> anchored_;
  size_t aliased_values_ = 0;
};

// Faults that yaml-cpp must not meet. It takes some control characters for an escape or for the end of the
// file, and it holds hundreds of bytes for each open bracket before it reports the first.
std::optional<Refusal> Screen(const std::string& text) {
  constexpr int kMaxOpenBrackets = 10'000;  // Generous, because those in comments and quotes count too.
  int line = 1;
  int open_brackets = 0;
  for (const char c : text) {
    if (c == '\n') ++line;
    if (c == '[' || c == '{') ++open_brackets;
    if ((c == ']' || c == '}') && open_brackets > 0) --open_brackets;
    if (open_brackets > kMaxOpenBrackets) return TooDeep(line);
    if (absl::ascii_iscntrl(c) && c != '\x7F' && c != '\n' && c != '\t') {
      return Refusal{line, "there is a control character here; the file must be JSON or YAML text in UTF-8"};
    }
  }
  return std::nullopt;
}

// Passes on the events of RapidJSON, which reads a large file twenty times as fast as yaml-cpp.
class JsonEvents : public rapidjson::BaseReaderHandler<> {
 public:
  JsonEvents(const std::string& text, TreeBuilder& builder) : stream_(text.c_str()), builder_(builder) {}

  bool Parse() {
    constexpr unsigned kFlags = rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseTrailingCommasFlag;
    return !rapidjson::Reader().Parse<kFlags>(stream_, *this).IsError();
  }

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): RapidJSON's handlers bind statically.
  bool Null() { return builder_.OnNull(Here(), YAML::NullAnchor), true; }
  bool Bool(bool truth) { return Scalar("?", truth ? "true" : "false"); }
  bool RawNumber(const char* text, unsigned size, bool /*copy*/) { return Scalar("?", {text, size}); }
  bool String(const char* text, unsigned size, bool /*copy*/) { return Scalar("!", {text, size}); }
  bool Key(const char* text, unsigned size, bool /*copy*/) { return Scalar("!", {text, size}); }
  bool StartObject() { return builder_.OnMapStart(Here(), "", YAML::NullAnchor, {}), true; }
  bool EndObject(unsigned /*size*/) { return builder_.OnMapEnd(), true; }
  bool StartArray() { return builder_.OnSequenceStart(Here(), "", YAML::NullAnchor, {}), true; }
  bool EndArray(unsigned /*size*/) { return builder_.OnSequenceEnd(), true; }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  bool Scalar(const std::string& tag, const std::string& text) {
    builder_.OnScalar(Here(), tag, YAML::NullAnchor, text);
    return true;
  }

  const YAML::Mark& Here() {
    mark_.line += static_cast<int>(std::count(stream_.head_ + mark_.pos, stream_.src_, '\n'));
    mark_.pos = static_cast<int>(stream_.Tell());
    return mark_;
  }

  rapidjson::StringStream stream_;
  TreeBuilder& builder_;
  YAML::Mark mark_;
};

// The length of the quoted text at the start of `text`, or 1 if its line does not close the quote.
size_t QuotedLength(std::string_view text) {
  for (size_t at = 1; at < text.size() && text[at] != '\n'; ++at) {
    if (text[at] == text[0]) return at + 1;
    if (text[at] == '\\' && text[0] == '"') ++at;
  }
  return 1;
}

// Puts spaces in place of the comments and tabs of a file that starts as JSON does, so its lines keep their
// numbers. In any other file it stops at the first value, because // and /* are plain text in YAML.
std::optional<Refusal> BlankJsonComments(std::string& text) {
  bool is_json = false;
  for (size_t at = 0; at < text.size();) {
    const std::string_view rest = std::string_view(text).substr(at);
    const bool after_space = at == 0 || absl::ascii_isspace(text[at - 1]);
    size_t blank = rest[0] == '\t' && is_json ? 1 : 0;
    if (rest.starts_with("//") || (rest[0] == '#' && after_space)) {
      blank = std::min(rest.find('\n'), rest.size());
    } else if (rest.starts_with("/*")) {
      const size_t end = rest.find("*/", 2);
      if (end == std::string_view::npos) {
        return Refusal{1 + static_cast<int>(std::ranges::count(text.substr(0, at), '\n')),
                       "a comment that starts with /* is never closed"};
      }
      blank = end + 2;
    } else if (!is_json && !absl::ascii_isspace(rest[0])) {
      if (rest[0] != '{') break;
      is_json = true;
      std::replace(&text[0], &text[at], '\t', ' ');
    }
    std::replace_if(&text[at], &text[at + blank], [](char c) { return c != '\n'; }, ' ');
    at += rest[0] == '"' || rest[0] == '\'' ? QuotedLength(rest) : std::max<size_t>(blank, 1);
  }
  return std::nullopt;
}

// Turns yaml-cpp's complaint about `text` into a line and a reason.
Refusal ExplainSyntaxError(const YAML::Exception& error, const std::string& text) {
  std::istringstream lines(text);
  std::string line;
  int number = 0;
  while (number <= error.mark.line && std::getline(lines, line)) {
    ++number;
    // The parser stumbles over these only later, or says little of them.
    const absl::string_view content = absl::StripLeadingAsciiWhitespace(line);
    if (absl::StartsWith(content, "//") || absl::StartsWith(content, "/*")) {
      return {number, "not valid JSON or YAML: a comment in YAML must start with #"};
    }
    if (absl::StartsWith(content, "```"))
      return {number, "not valid JSON or YAML: remove the Markdown fence"};
    if (absl::StrContains(line, ":\u00A0")) {
      return {number, "not valid JSON or YAML: the space after a colon is a no-break space"};
    }
  }
  std::string reason = error.msg;
  if (error.msg == YAML::ErrorMsg::DOC_IN_SCALAR) {
    reason = "a quote is never closed";
  } else if (error.msg == YAML::ErrorMsg::END_OF_SEQ_FLOW) {
    reason = "a list lacks a comma or its closing ]";
  } else if (error.msg == YAML::ErrorMsg::END_OF_MAP_FLOW) {
    reason = "a map lacks a comma or its closing }";
  } else if (line.find('\t') < line.find_first_not_of(" \t")) {
    reason += " (YAML is indented with spaces, not tabs)";
  }
  return {std::max(number, 1), "not valid JSON or YAML: " + reason};
}

std::shared_ptr<const DocumentNode> BuildTree(const std::string& text, const Budget& budget) {
  if (TreeBuilder builder(budget); JsonEvents(text, builder).Parse()) return builder.root();
  const auto tokens = std::ranges::count_if(text, [](char c) { return absl::StrContains(",[]{}:?&*!", c); });
  if (absl::Status status = budget(0, 2.0 * kBytesPerValue * static_cast<double>(tokens)); !status.ok())
    throw std::move(status);
  // Without a marker at the start, yaml-cpp holds all of a flow map's tokens in case they prove to be a key.
  // Without one at the end, it lets an unclosed quote swallow the rest of the file.
  const bool is_flow = absl::StartsWith(absl::StripLeadingAsciiWhitespace(text), "{");
  std::istringstream stream(absl::StrCat(is_flow ? "--- " : "", text, "\n...\n"));
  TreeBuilder builder(budget);
  YAML::Parser parser(stream);
  while (parser.HandleNextDocument(builder)) continue;
  return builder.root();
}

}  // namespace

absl::StatusOr<std::shared_ptr<const DocumentNode>> ParseDocument(std::string text,
                                                                  const std::string& file_name,
                                                                  const Budget& budget) {
  const auto refuse = [&](const Refusal& refusal) {
    const std::string place = file_name.empty() ? "scene" : absl::StrCat(file_name, ":", refusal.line);
    return Error(absl::StatusCode::kInvalidArgument, reason::kBadFile,
                 absl::StrCat(place, ": ", refusal.reason));
  };
  if (text.size() > kMaxDocumentBytes)
    return refuse({1, absl::StrCat("the file is larger than ", kMaxDocumentBytes >> 20, " MiB")});
  RETURN_IF_ERROR(budget(6 * static_cast<double>(text.size()), 0));
  if (StartsAsUtf16(text)) {
    std::optional<std::string> converted = ToUtf8(std::move(text), "UTF-16");
    if (!converted) return refuse({1, "the file starts as UTF-16, but cannot be read as that"});
    text = *std::move(converted);
  }
  if (text.starts_with(kUtf8Mark)) text.erase(0, kUtf8Mark.size());
  absl::StrReplaceAll({{"\r\n", "\n"}, {"\r", "\n"}}, &text);
  if (const std::optional<Refusal> refusal = Screen(text)) return refuse(*refusal);
  if (const std::optional<Refusal> refusal = BlankJsonComments(text)) return refuse(*refusal);
  try {
    std::shared_ptr<const DocumentNode> root = BuildTree(text, budget);
    if (!root || root->kind == DocumentNode::Kind::kNull) return refuse({1, "the file is empty"});
    return root;
  } catch (const Refusal& refusal) {
    return refuse(refusal);
  } catch (const YAML::Exception& error) {
    return refuse(ExplainSyntaxError(error, text));
  } catch (const absl::Status& over_budget) {
    return over_budget;
  }
}

}  // namespace pullback::reader
