#include "clients/cli/sweep/tables/csv.h"

#include <csv.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "clients/cli/formats/files.h"
#include "core/base/errors.h"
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

// One row, split by libcsv. It takes a byte at a time, because libcsv cannot stop at the end of a row.
class RowParser {
 public:
  explicit RowParser(char separator) : separator_(separator) {
    csv_init(&parser_, kStrict);
    csv_set_delim(&parser_, separator_);
  }
  RowParser(const RowParser&) = delete;
  RowParser& operator=(const RowParser&) = delete;
  ~RowParser() { csv_free(&parser_); }

  bool ended() const { return ended_; }

  absl::Status Add(char byte) {
    typed_ += byte;
    if (csv_parse(&parser_, &byte, 1, EndCell, EndRow, this) == 1) return absl::OkStatus();
    if (typed_.find_first_of("\r\n") != std::string::npos)
      return absl::InvalidArgumentError(
          "a quotation mark is closed only in the middle of a later row's cell");
    RestartCellAsTyped();
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<std::string>> Finish() {
    if (csv_fini(&parser_, EndCell, EndRow, this) != 0)
      return absl::InvalidArgumentError("a quotation mark is never closed");
    return std::move(cells_);
  }

 private:
  static constexpr unsigned char kLenient = CSV_REPALL_NL | CSV_EMPTY_IS_NULL;
  static constexpr unsigned char kStrict = kLenient | CSV_STRICT | CSV_STRICT_FINI;

  // For `5" pipe` and `"Big" ball`. Lenient mode alone would let the second swallow the rows below.
  void RestartCellAsTyped() {
    csv_free(&parser_);
    csv_init(&parser_, kLenient);
    // The cell has no line end, so nothing in it is special.
    csv_set_quote(&parser_, '\n');
    csv_set_delim(&parser_, '\n');
    csv_parse(&parser_, typed_.data(), typed_.size(), nullptr, nullptr, nullptr);
    csv_set_quote(&parser_, '"');
    csv_set_delim(&parser_, separator_);
  }

  static void EndCell(void* text, size_t size, void* self) {
    RowParser& row = *static_cast<RowParser*>(self);
    // A run of spaces is one separator.
    if (text != nullptr || row.separator_ != ' ')
      row.cells_.emplace_back(std::string_view(static_cast<const char*>(text), size));
    row.typed_.clear();
    csv_set_opts(&row.parser_, kStrict);
  }

  static void EndRow(int /*line_end*/, void* self) { static_cast<RowParser*>(self)->ended_ = true; }

  csv_parser parser_{};
  char separator_;
  std::string typed_;  // The current cell, with its quotation marks.
  std::vector<std::string> cells_;
  bool ended_ = false;
};

absl::StatusOr<std::vector<std::string>> ReadRow(std::streambuf& in, char separator) {
  RowParser row(separator);
  size_t bytes = 0;
  while (!row.ended() && in.sgetc() != kEnd && ++bytes <= kMaxRowBytes) {
    const char byte = static_cast<char>(in.sbumpc());
    RETURN_IF_ERROR(row.Add(byte));
    // libcsv would count CRLF as two rows.
    if (row.ended() && byte == '\r' && in.sgetc() == '\n') in.sbumpc();
  }
  absl::StatusOr<std::vector<std::string>> cells = row.Finish();
  if (cells.ok() && bytes > kMaxRowBytes)
    return absl::InvalidArgumentError(absl::StrCat("it is longer than ", kMaxRowBytes >> 20, " MiB"));
  return cells;
}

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

absl::StatusOr<std::vector<std::string>> CsvReader::Next() {
  while (stream_->rdbuf()->sgetc() != kEnd) {
    ++row_;
    ASSIGN_OR_RETURN(std::vector<std::string> cells, ReadRow(*stream_->rdbuf(), separator_));
    for (std::string& cell : cells)
      cell = Trimmed(is_windows_1252_ ? reader::ToUtf8(cell, "WINDOWS-1252").value_or(cell) : cell);
    if (!std::ranges::all_of(cells, &std::string::empty)) return cells;
  }
  return std::vector<std::string>();
}

std::string CsvText(std::string_view text) {
  if (text.empty()) return "";
  const bool is_formula = std::string_view("=+-@\t\r").find(text[0]) != std::string_view::npos;
  const std::string shown = (is_formula ? "'" : "") + std::string(text);
  std::string cell(2 * shown.size() + 2, '\0');
  cell.resize(csv_write(cell.data(), cell.size(), shown.data(), shown.size()));
  return cell;
}

}  // namespace pullback::cli
