#include "clients/cli/sweep/tables/csv.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "clients/cli/formats/files.h"
#include "reader/encoding.h"

namespace pullback::cli {
namespace {

constexpr size_t kMaxConvertedBytes = size_t{1} << 30;
constexpr size_t kMaxRowBytes = size_t{16} << 20;
constexpr int kEnd = std::char_traits<char>::eof();

std::string Trimmed(absl::string_view cell) {
  constexpr absl::string_view kNoBreakSpace = "\xC2\xA0";
  do {
    cell = absl::StripAsciiWhitespace(cell);
  } while (absl::ConsumePrefix(&cell, kNoBreakSpace) || absl::ConsumeSuffix(&cell, kNoBreakSpace));
  return std::string(cell);
}

bool EndsCell(int c, char separator) { return c == separator || c == '\r' || c == '\n' || c == kEnd; }

std::string StartOf(std::istream& stream) {
  std::string start(64, '\0');
  start.resize(stream.rdbuf()->sgetn(start.data(), std::ssize(start)));
  return start;
}

bool IsAllUtf8(std::streambuf& in) {
  std::string piece;
  do {
    piece.resize(size_t{1} << 16);
    piece.resize(in.sgetn(piece.data(), std::ssize(piece)));
    // Up to three more bytes end its last character.
    for (int i = 0; i < 3 && (in.sgetc() & 0xC0) == 0x80; ++i) piece += static_cast<char>(in.sbumpc());
  } while (!piece.empty() && reader::IsUtf8(piece));
  return piece.empty();
}

// A pipe cannot be read twice, and UTF-16 is converted whole.
absl::StatusOr<std::unique_ptr<std::istream>> OpenAsUtf8(const std::string& path) {
  if (std::error_code error; std::filesystem::is_regular_file(path, error)) {
    auto file = std::make_unique<std::ifstream>(path, std::ios::binary);
    if (!*file) return SystemError("read", path);
    if (!reader::StartsAsUtf16(StartOf(*file))) return file;
  }
  absl::StatusOr<std::string> bytes = ReadFile(path, kMaxConvertedBytes);
  if (!bytes.ok()) return bytes.status();
  std::optional<std::string> text =
      reader::StartsAsUtf16(*bytes) ? reader::ToUtf8(*std::move(bytes), "UTF-16") : *std::move(bytes);
  if (!text) return absl::InvalidArgumentError(path + ": it starts as UTF-16, but is not");
  return std::make_unique<std::istringstream>(*std::move(text));
}

}  // namespace

absl::StatusOr<CsvReader> CsvReader::Open(const std::string& path) {
  absl::StatusOr<std::unique_ptr<std::istream>> stream = OpenAsUtf8(path);
  if (!stream.ok()) return stream.status();
  CsvReader reader;
  reader.stream_ = *std::move(stream);
  reader.Rewind(',');
  const std::string start = StartOf(*reader.stream_);
  if (start.starts_with("PK\3\4") || start.find('\0') != std::string::npos)
    return absl::InvalidArgumentError(path + ": it is a workbook, or no text in UTF-8; save it as CSV UTF-8");
  if (start.starts_with(reader::kUtf8Mark)) reader.start_ = std::ssize(reader::kUtf8Mark);
  // The whole file decides, since a short cell in Windows-1252 can be valid UTF-8 by chance.
  reader.Rewind(',');
  reader.is_windows_1252_ = reader.start_ == 0 && !IsAllUtf8(*reader.stream_->rdbuf());
  return reader;
}

void CsvReader::Rewind(char separator) {
  stream_->rdbuf()->pubseekpos(start_, std::ios::in);
  separator_ = separator;
  row_ = 0;
}

absl::Status CsvReader::ReadRow(std::vector<std::string>& cells) {
  std::streambuf& in = *stream_->rdbuf();
  cells.assign(1, "");
  bool quoted = false;
  size_t bytes = 0;
  for (int c = in.sbumpc(); c != kEnd && ++bytes <= kMaxRowBytes; c = in.sbumpc()) {
    std::string& cell = cells.back();
    if (quoted && c == '"') {
      quoted = in.sgetc() == '"';
      if (quoted) {
        cell += static_cast<char>(in.sbumpc());
      } else if (cell.find_first_of("\r\n") != std::string::npos && !EndsCell(in.sgetc(), separator_)) {
        return absl::InvalidArgumentError(
            "a quotation mark is closed only in the middle of a later row's cell");
      }
    } else if (!quoted && c == '"' && std::ranges::all_of(cell, absl::ascii_isblank)) {
      quoted = true;
    } else if (!quoted && c == separator_) {
      if (c != ' ' || !cell.empty()) cells.emplace_back();
    } else if (!quoted && (c == '\r' || c == '\n')) {
      if (c == '\r' && in.sgetc() == '\n') in.sbumpc();
      break;
    } else {
      cell += static_cast<char>(c);
    }
  }
  if (quoted) return absl::InvalidArgumentError("a quotation mark is never closed");
  if (bytes > kMaxRowBytes)
    return absl::InvalidArgumentError(absl::StrCat("it is longer than ", kMaxRowBytes >> 20, " MiB"));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> CsvReader::Next() {
  std::vector<std::string> cells;
  while (stream_->rdbuf()->sgetc() != kEnd) {
    ++row_;
    if (absl::Status status = ReadRow(cells); !status.ok()) return status;
    for (std::string& cell : cells)
      cell = Trimmed(is_windows_1252_ ? reader::ToUtf8(cell, "WINDOWS-1252").value_or(cell) : cell);
    if (!std::ranges::all_of(cells, &std::string::empty)) return cells;
  }
  return std::vector<std::string>();
}

std::string CsvText(std::string_view text) {
  if (text.empty()) return "";
  const bool is_formula = std::string_view("=+-@\t\r").find(text[0]) != std::string_view::npos;
  return absl::StrCat(is_formula ? "\"'" : "\"", absl::StrReplaceAll(std::string(text), {{"\"", "\"\""}}),
                      "\"");
}

}  // namespace pullback::cli
