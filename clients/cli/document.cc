#include "clients/cli/document.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <map>
#include <optional>
#include <sstream>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "clients/cli/encoding.h"
#include "yaml-cpp/eventhandler.h"
#include "yaml-cpp/exceptions.h"
#include "yaml-cpp/parser.h"

namespace pullback::cli {
namespace {

// A map in `model` is three levels of a protocol buffer, and those may be 100 deep.
constexpr size_t kMaxDepth = 24;
constexpr size_t kMaxAliasedValues = 4'000'000;
constexpr size_t kTextBytesPerValue = 32;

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

  Subtree Start(DocumentNode::Kind kind, const YAML::Mark& mark, const std::string& tag,
                YAML::anchor_t anchor) const {
    if (!tag.empty() && tag != "?" && tag != "!") {
      throw Refusal{mark.line + 1, absl::StrCat("YAML tags such as ", tag, " are not supported")};
    }
    CheckDepth(mark, 1);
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
    if (absl::ascii_iscntrl(c) && c != '\n' && c != '\t') {
      return Refusal{line, "there is a control character here; the file must be JSON or YAML text in UTF-8"};
    }
  }
  return std::nullopt;
}

// JSON escapes a character past U+FFFF as a UTF-16 pair, \ud83d\ude00, which YAML writes as \U0001f600.
std::string JoinSurrogatePairs(const std::string& json) {
  const auto escape_at = [&](size_t at, uint32_t first) -> std::optional<uint32_t> {
    uint32_t unit = 0;
    if (at + 6 > json.size() || json.compare(at, 2, "\\u") != 0) return std::nullopt;
    std::from_chars(&json[at + 2], &json[at + 6], unit, 16);
    return unit >= first && unit < first + 0x400 ? std::optional(unit - first) : std::nullopt;
  };
  std::string joined;
  size_t copied = 0;
  for (size_t at = json.find('\\'); at != std::string::npos; at = json.find('\\', at + 2)) {
    const std::optional<uint32_t> high = escape_at(at, 0xD800);
    const std::optional<uint32_t> low = escape_at(at + 6, 0xDC00);
    if (!high || !low) continue;
    absl::StrAppend(&joined, json.substr(copied, at - copied), "\\U",
                    absl::Hex(0x10000 + *high * 0x400 + *low, absl::kZeroPad8));
    copied = at + 12;
  }
  return joined.append(json, copied);
}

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

}  // namespace

absl::StatusOr<std::shared_ptr<const DocumentNode>> ParseDocument(std::string text,
                                                                  const std::string& file_name) {
  const auto refuse = [&](const Refusal& refusal) {
    return absl::InvalidArgumentError(absl::StrCat(file_name, ":", refusal.line, ": ", refusal.reason));
  };
  if (StartsAsUtf16(text)) {
    std::optional<std::string> converted = ToUtf8(std::move(text), "UTF-16");
    if (!converted) return refuse({1, "the file starts as UTF-16, but cannot be read as that"});
    text = *std::move(converted);
  }
  if (text.starts_with(kUtf8Mark)) text.erase(0, kUtf8Mark.size());
  absl::StrReplaceAll({{"\r\n", "\n"}, {"\r", "\n"}}, &text);
  if (const std::optional<Refusal> refusal = Screen(text)) return refuse(*refusal);
  if (const std::optional<Refusal> refusal = BlankJsonComments(text)) return refuse(*refusal);
  // Without a marker at the start, yaml-cpp holds all of a JSON file's tokens in case they prove to be a key.
  if (absl::StartsWith(absl::StripLeadingAsciiWhitespace(text), "{"))
    text = "--- " + JoinSurrogatePairs(text);
  // Without a marker at the end, yaml-cpp lets an unclosed quote swallow the rest of the file.
  std::istringstream stream(text + "\n...\n");
  TreeBuilder builder;
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) continue;
  } catch (const Refusal& refusal) {
    return refuse(refusal);
  } catch (const YAML::Exception& error) {
    return refuse(ExplainSyntaxError(error, text));
  }
  if (!builder.root() || builder.root()->kind == DocumentNode::Kind::kNull) {
    return refuse({1, "the file is empty"});
  }
  return builder.root();
}

}  // namespace pullback::cli
