#include "clients/cli/sweep/tables/design_table.h"

#include <algorithm>
#include <cstdio>
#include <memory>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "clients/cli/formats/files.h"
#include "clients/cli/sweep/tables/table_numbers.h"
#include "reader/encoding.h"
#include "reader/sweep_plan.h"
#include "server/common/digest.h"

namespace pullback::cli {
namespace {

// The designs in a temporary file, so that a table of any length takes no memory.
class Spool {
 public:
  bool ok() const { return file_ != nullptr && std::ferror(file_.get()) == 0; }

  void Write(const Design& design) {
    digest_.Add({reinterpret_cast<const char*>(design.values.data()), design.values.size() * sizeof(double)});
    Put(design.values.data(), design.values.size() * sizeof(double));
    for (const std::string& label : design.labels) {
      const uint64_t size = label.size();
      Put(&size, sizeof(size));
      Put(label.data(), size);
      // An empty column makes no other sweep.
      if (size > 0) digest_.Add(absl::StrCat(size, " ", label));
    }
    last_ = {-1, design.values, design.labels};
  }

  // Returns a digest of the designs. Read gives only the labels that are kept.
  std::string Finish(std::vector<bool> keeps_label) {
    keeps_label_ = std::move(keeps_label);
    if (std::fseek(file_.get(), 0, SEEK_SET) != 0) file_.reset();
    return digest_.Finish();
  }

  absl::StatusOr<Design> Read(int64_t index) {
    bool whole = true;
    for (; whole && last_.index < index; ++last_.index) {
      whole = Get(last_.values.data(), last_.values.size() * sizeof(double));
      for (std::string& label : last_.labels) {
        uint64_t size = 0;
        whole = whole && Get(&size, sizeof(size));
        label.resize(size);
        whole = whole && Get(label.data(), size);
      }
    }
    if (!whole) return SystemError("read", "a temporary file");
    Design design{index, last_.values};
    for (size_t i = 0; i < keeps_label_.size(); ++i) {
      if (keeps_label_[i]) design.labels.push_back(last_.labels[i]);
    }
    return design;
  }

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  void Put(const void* data, size_t size) { std::fwrite(data, 1, size, file_.get()); }
  bool Get(void* data, size_t size) { return std::fread(data, 1, size, file_.get()) == size; }

  std::unique_ptr<std::FILE, Close> file_{std::tmpfile()};
  Digest digest_;
  Design last_;
  std::vector<bool> keeps_label_;
};

bool StartsWithNumber(const std::string& cell) {
  const size_t digit = cell.find_first_of("0123456789");
  return digit != std::string::npos && ParseCell(cell.substr(0, digit + 1));
}

// Whether a spreadsheet's last row is not a design, though it has numbers.
bool IsSummary(const Design& design) {
  static const std::set<std::string> kWords = {"average", "gesamt", "grand total", "mean", "mittelwert",
                                               "moyenne", "somme",  "sum",         "suma", "summe",
                                               "total",   "totale", "totals"};
  return std::ranges::any_of(design.labels, [](const std::string& label) {
    return kWords.contains(absl::AsciiStrToLower(absl::StripSuffix(label, ":")));
  });
}

absl::StatusOr<Design> ReadRow(std::vector<std::string> cells, int64_t row, const TableHeader& header,
                               TableNumbers& numbers) {
  while (cells.back().empty()) cells.pop_back();
  if (cells.size() > header.columns.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("it has ", cells.size(), " cells, but the header has ", header.columns.size(),
                     "; a cell that holds the separator needs quotation marks"));
  }
  cells.resize(header.columns.size());
  Design design;
  for (size_t i = 0; i < cells.size(); ++i) {
    if (!reader::IsUtf8(cells[i]))
      return absl::InvalidArgumentError("its text is not UTF-8; save the table as CSV UTF-8");
    if (header.columns[i].is_input) {
      const absl::StatusOr<double> value = numbers.Read(cells[i], row);
      if (!value.ok())
        return absl::InvalidArgumentError(
            absl::StrCat(header.columns[i].name, " ", value.status().message()));
      design.values.push_back(*value);
    } else if (!header.columns[i].suspicion.empty() && StartsWithNumber(cells[i])) {
      return absl::InvalidArgumentError("the column `" + header.columns[i].name + "` " +
                                        header.columns[i].suspicion + ". If it is only a label, rename it");
    } else {
      design.labels.push_back(std::move(cells[i]));
    }
  }
  return design;
}

absl::StatusOr<Designs> ReadRows(CsvReader& reader, const TableHeader& header,
                                 const std::shared_ptr<Spool>& spool) {
  const auto fault = [](int64_t row, absl::string_view cause) {
    return absl::InvalidArgumentError(absl::StrCat("row ", row, ": ", cause));
  };
  const int64_t header_row = reader.row();
  Designs designs{.at = [spool](int64_t index) { return spool->Read(index); }};
  TableNumbers numbers(header.usual_decimal_mark);
  std::vector<bool> is_used(header.columns.size());
  int64_t summary_row = 0;
  while (true) {
    absl::StatusOr<std::vector<std::string>> cells = reader.Next();
    if (!cells.ok()) return fault(reader.row(), cells.status().message());
    if (cells->empty()) break;
    const absl::StatusOr<Design> design = ReadRow(*cells, reader.row(), header, numbers);
    // A label may start as a comment does, so only a row that is no design is one.
    if (!design.ok() && header.has_comments && (cells->front() + " ").starts_with("# ")) continue;
    if (!design.ok()) return fault(reader.row(), design.status().message());
    for (size_t i = 0; i < std::min(cells->size(), is_used.size()); ++i)
      is_used[i] = is_used[i] || !(*cells)[i].empty();
    if (++designs.count > reader::kMaxDesigns)
      return fault(reader.row(), absl::StrCat("a sweep has at most ", reader::kMaxDesigns, " designs"));
    spool->Write(*design);
    summary_row = designs.count > 1 && IsSummary(*design) ? reader.row() : 0;
  }
  if (summary_row != 0)
    return fault(summary_row, "it looks like a total of the others; remove it, or give it another label");
  if (const auto doubt = numbers.doubt()) return fault(doubt->row, doubt->cause);
  if (designs.count == 0) return fault(header_row, "the header has no designs under it");
  std::vector<bool> keeps_label;
  for (size_t i = 0; i < header.columns.size(); ++i) {
    const auto& [name, is_input, suspicion] = header.columns[i];
    const bool is_kept = !name.empty() || is_used[i];
    if (!is_input) keeps_label.push_back(is_kept);
    if (is_kept)
      (is_input ? designs.columns : designs.labels)
          .push_back(name.empty() ? absl::StrCat("column ", i + 1) : name);
  }
  designs.identity = spool->Finish(std::move(keeps_label));
  return designs;
}

}  // namespace

absl::StatusOr<Designs> ReadDesignTable(const std::string& path, const Vocabulary& vocabulary) {
  absl::StatusOr<CsvReader> reader = CsvReader::Open(path);
  if (!reader.ok()) return reader.status();
  const auto spool = std::make_shared<Spool>();
  if (!spool->ok()) return SystemError("write", "a temporary file");
  const absl::StatusOr<TableHeader> header = ReadTableHeader(*reader, vocabulary);
  absl::StatusOr<Designs> designs = header.ok() ? ReadRows(*reader, *header, spool) : header.status();
  if (!designs.ok()) return absl::InvalidArgumentError(absl::StrCat(path, ": ", designs.status().message()));
  if (!spool->ok()) return SystemError("write", "a temporary file");
  return designs;
}

}  // namespace pullback::cli
