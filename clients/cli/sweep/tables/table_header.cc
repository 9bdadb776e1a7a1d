#include "clients/cli/sweep/tables/table_header.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "clients/cli/sweep/tables/column_names.h"
#include "clients/cli/sweep/tables/table_numbers.h"
#include "reader/encoding.h"

namespace pullback::cli {
namespace {

using Cells = std::vector<std::string>;

constexpr int kMostTitleRows = 50;

struct Candidate {
  char separator = 0;
  int64_t row = 0;
  Cells cells;
  Cells next;  // The row after it.
  int64_t inputs = 0;
  int64_t inputs_over_numbers = 0;
  bool is_comment = false;

  bool FitsNext() const { return inputs > 0 && inputs_over_numbers == inputs && next.size() == cells.size(); }
  // Spaces around another separator would make a cell of it, so their cells do not count.
  auto Merit() const { return std::tuple(inputs, FitsNext(), separator == ' ' ? 0 : cells.size()); }
};

// Splits at every kind of separator, but not inside an index.
Cells WordsOf(const Cells& cells) {
  Cells words(1);
  bool in_index = false;
  for (const char c : absl::StrJoin(cells, " ")) {
    in_index = c == '[' || (in_index && c != ']');
    if (in_index || !absl::StrContains(",;\t| ", c)) {
      words.back() += c;
    } else {
      words.emplace_back();
    }
  }
  std::erase(words, "");
  return words;
}

// numpy.savetxt puts `# ` before a header, whose separator is the user's and need not be the rows'.
void Uncomment(Candidate& row) {
  if (row.cells[0].starts_with("# ")) {
    row.cells[0].erase(0, 2);
  } else if (row.separator == ' ' && row.cells.size() > 1 && row.cells[0] == "#") {
    row.cells.erase(row.cells.begin());
  } else {
    return;
  }
  row.is_comment = true;
  if (Cells words = WordsOf(row.cells); words.size() == row.next.size()) row.cells = std::move(words);
}

// The first row that names an input and has a number under it, since a title may name one too. Or else the
// last that names one.
Candidate FindHeader(CsvReader& reader, char separator, const reader::Names& inputs) {
  reader.Rewind(separator);
  Candidate found;
  Cells cells = reader.Next().value_or(Cells());
  for (int rows = 0; rows <= kMostTitleRows && !cells.empty(); ++rows) {
    const int64_t number = reader.row();
    Candidate row{separator, number, std::move(cells), reader.Next().value_or(Cells())};
    cells = row.next;
    Uncomment(row);
    for (size_t i = 0; i < row.cells.size(); ++i) {
      if (!ParseColumnName(row.cells[i], inputs)) continue;
      ++row.inputs;
      row.inputs_over_numbers += i < row.next.size() && ParseCell(row.next[i]);
    }
    if (row.inputs_over_numbers > 0 && row.inputs >= found.inputs) return row;
    if (row.inputs > 0 && row.inputs >= found.inputs) found = std::move(row);
  }
  return found;
}

std::string SuspicionOf(const std::string& label, const Vocabulary& vocabulary) {
  for (const char* result : {"outputs.", "gradients.", "best_inputs.", "best_batch.", "adjoint_norms["}) {
    if (label.starts_with(result)) return "";
  }
  if (const auto setting = ParseColumnName(label, vocabulary.settings))
    return "names the setting " + setting->input + ", but designs differ only in their inputs";
  if (const auto input = NearestInput(label, vocabulary.inputs))
    return "is much like the input " + *input + ", but must be exactly that, or an element as in x[0][1]";
  const size_t bracket = label.find('[');
  if (bracket != std::string::npos && ParseColumnName("x" + label.substr(bracket), {"x"}))
    return "has an index, but names none of the inputs " + absl::StrJoin(vocabulary.inputs, ", ");
  return "";
}

char UsualDecimalMark(const Candidate& row) {
  if (row.separator == ',' || row.separator == ' ' || row.cells.size() == 1) return '.';
  return row.separator == ';' ? ',' : '\0';
}

absl::StatusOr<TableHeader> Interpret(const Candidate& row, const Vocabulary& vocabulary) {
  TableHeader header{.usual_decimal_mark = UsualDecimalMark(row), .has_comments = row.is_comment};
  std::set<std::string> names;
  for (const std::string& cell : row.cells) {
    if (!reader::IsUtf8(cell))
      return absl::InvalidArgumentError("its text is not UTF-8; save the table as CSV UTF-8");
    const std::optional<ColumnName> column = ParseColumnName(cell, vocabulary.inputs);
    const std::string name = column ? column->Text() : cell;
    header.columns.push_back({name, column.has_value(), column ? "" : SuspicionOf(name, vocabulary)});
    if (!name.empty() && !names.insert(name).second)
      return absl::InvalidArgumentError("two columns are called `" + name + "`");
  }
  while (header.columns.back().name.empty()) header.columns.pop_back();
  return header;
}

absl::Status NoHeader(CsvReader& reader, const reader::Names& inputs) {
  for (const char separator : {';', '\t', ','}) {
    reader.Rewind(separator);
    for (int rows = 0; rows <= kMostTitleRows; ++rows) {
      for (const std::string& cell : reader.Next().value_or(Cells())) {
        if (const auto input = NearestInput(cell, inputs);
            input && cell.find_first_of(",;\t") == std::string::npos) {
          return absl::InvalidArgumentError(
              absl::StrCat("row ", reader.row(), ": `", cell, "` is no input; the nearest is ", *input));
        }
      }
    }
  }
  return absl::InvalidArgumentError(
      absl::StrCat("rows 1 to ", std::max<int64_t>(reader.row(), 1),
                   ": none is a header that names an input: ", absl::StrJoin(inputs, ", ")));
}

}  // namespace

absl::StatusOr<TableHeader> ReadTableHeader(CsvReader& reader, const Vocabulary& vocabulary) {
  Candidate best;
  // A lone column's commas are decimal, so the comma comes after the others.
  for (const char separator : {';', '\t', '|', ',', ' '}) {
    Candidate row = FindHeader(reader, separator, vocabulary.inputs);
    // Spaces are also between the words of a title or a name.
    if ((separator != ' ' || row.FitsNext()) && row.Merit() > best.Merit()) best = std::move(row);
  }
  if (best.inputs == 0) return NoHeader(reader, vocabulary.inputs);
  reader.Rewind(best.separator);
  while (reader.row() < best.row && !reader.Next().value_or(Cells()).empty()) continue;
  absl::StatusOr<TableHeader> header = Interpret(best, vocabulary);
  if (header.ok()) return header;
  return absl::InvalidArgumentError(absl::StrCat("row ", best.row, ": ", header.status().message()));
}

}  // namespace pullback::cli
