// The subcommand `report`.

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "clients/cli/formats/files.h"
#include "clients/cli/sweep/commands.h"
#include "clients/cli/sweep/export.h"
#include "clients/cli/terminal/table.h"
#include "core/base/errors.h"
#include "reader/numbers.h"

namespace pullback::cli {
namespace {

constexpr int kIncomplete = 3;
constexpr size_t kMostListed = 10;
constexpr size_t kMostColumnsShown = 8;

struct Group {
  int64_t count = 0;
  std::string first;
};

struct Summary {
  int64_t failed = 0;
  std::map<std::string, Group> failures;     // By status.
  std::map<std::string, Group> warnings;     // By reason.
  std::map<std::string, Group> makers;       // By release and device.
  std::set<std::pair<double, size_t>> best;  // Scores, and positions among the places.
};

const ResultLine::Cell* Find(const ResultLine& line, const std::string& name) {
  const auto is_named = [&](const ResultLine::Cell& cell) {
    return cell.path == name || (cell.path.ends_with(name) && HeadingOf(cell.path) == name);
  };
  const auto cell = std::ranges::find_if(line.cells, is_named);
  return cell == line.cells.end() ? nullptr : &*cell;
}

std::string TextOf(const ResultLine& line, const std::string& name) {
  const ResultLine::Cell* const cell = Find(line, name);
  return cell == nullptr ? "" : cell->text;
}

void Count(Group& group, const ResultLine& line, const std::string& detail = "") {
  if (group.count++ == 0) group.first = absl::StrCat("design ", line.index, detail);
}

absl::Status NoSuchColumn(const std::string& name, const ResultLine& line) {
  std::vector<std::string> headings;
  for (const ResultLine::Cell& cell : line.cells) {
    if (cell.is_number) headings.push_back(HeadingOf(cell.path));
  }
  return UnknownName("--by", name, "column of numbers", headings);
}

absl::StatusOr<Summary> Summarize(Results& results, const ReportOptions& options) {
  const std::string by = options.by.value_or("loss");
  Summary summary;
  for (size_t i = 0; i < results.places().size(); ++i) {
    ASSIGN_OR_RETURN(const ResultLine line, results.LineAt(results.places()[i], options.by.has_value()));
    Count(summary.makers["pullback " + TextOf(line, "version") + " on " + TextOf(line, "device")], line);
    if (line.status != "OK") {
      ++summary.failed;
      Count(summary.failures[line.status], line, ": " + TextOf(line, "message"));
      continue;
    }
    for (const absl::string_view reason : absl::StrSplit(TextOf(line, "warnings"), ' ', absl::SkipEmpty()))
      Count(summary.warnings[std::string(reason)], line);
    const ResultLine::Cell* const score = Find(line, by);
    if (score == nullptr || !score->is_number) {
      if (options.by) return NoSuchColumn(by, line);
      continue;
    }
    summary.best.emplace(reader::ParseNumber(score->text).value_or(0) * (options.highest ? -1 : 1), i);
    if (std::ssize(summary.best) > options.best) summary.best.erase(std::prev(summary.best.end()));
  }
  return summary;
}

std::string Listed(std::vector<std::string> items) {
  if (items.size() > kMostListed) {
    items.resize(kMostListed);
    items.emplace_back("and more");
  }
  return absl::StrJoin(items, ", ");
}

std::string DescribeMissing(const Results& results) {
  std::vector<std::string> ranges;
  std::set<int64_t> shards;
  int64_t next = 0;
  const auto skip_to = [&](int64_t end) {
    if (end > next && ranges.size() <= kMostListed)
      ranges.push_back(end == next + 1 ? absl::StrCat(next) : absl::StrCat(next, " to ", end - 1));
    for (int64_t i = next; i < std::min(end, next + results.shards()); ++i)
      shards.insert(i % results.shards());
    next = end + 1;
  };
  for (const Results::Place& place : results.places()) skip_to(place.index);
  skip_to(results.manifest().designs);
  std::string text = "Missing: " + Listed(ranges) + "\n";
  std::vector<std::string> names;
  names.reserve(shards.size());
  for (const int64_t shard : shards) names.push_back(absl::StrCat(shard, "/", results.shards()));
  if (results.shards() > 1) absl::StrAppend(&text, "Unfinished shards: ", Listed(names), "\n");
  return text;
}

std::string Describe(const Results& results, const Summary& summary) {
  const Manifest& manifest = results.manifest();
  const int64_t found = std::ssize(results.places());
  std::string text =
      absl::StrCat(manifest.designs, " designs of ", manifest.simulator, ": ", found - summary.failed,
                   " OK, ", summary.failed, " failed, ", manifest.designs - found, " missing\n");
  if (found < manifest.designs) text += DescribeMissing(results);
  if (results.damaged() > 0)
    absl::StrAppend(&text, "Lines that are cut short or damaged, and left out: ", results.damaged(), "\n");
  if (results.doubled() > 0)
    absl::StrAppend(&text, "Lines that repeat a design, and are left out: ", results.doubled(), "\n");
  for (const auto& [status, group] : summary.failures)
    absl::StrAppend(&text, status, ": ", group.count, ", first ", group.first, "\n");
  for (const auto& [reason, group] : summary.warnings)
    absl::StrAppend(&text, "Warning ", reason, ": ", group.count, ", first ", group.first, "\n");
  for (const auto& [maker, group] : summary.makers)
    absl::StrAppend(&text, "By ", maker, ": ", group.count, "\n");
  return text;
}

std::string Shown(const ResultLine::Cell& cell) {
  if (cell.is_number) return absl::StrCat(reader::ParseNumber(cell.text).value_or(0));
  std::string text = cell.text;
  std::ranges::replace_if(text, absl::ascii_iscntrl, ' ');
  return text;
}

absl::StatusOr<std::string> DescribeBest(Results& results, const Summary& summary,
                                         const ReportOptions& options) {
  const std::string by = options.by.value_or("loss");
  Table rows;
  for (const auto& [score, position] : summary.best) {
    ASSIGN_OR_RETURN(const ResultLine line, results.LineAt(results.places()[position], true));
    std::vector<std::string> headings = {"index", by};
    std::vector<std::string> row = {absl::StrCat(line.index), Shown(*Find(line, by))};
    const auto is_value = [](const ResultLine::Cell& cell) { return cell.path.starts_with("design."); };
    const bool shows_values =
        std::cmp_less_equal(std::ranges::count_if(line.cells, is_value), kMostColumnsShown);
    for (const ResultLine::Cell& cell : line.cells) {
      const bool is_shown = cell.path.starts_with("labels.") || cell.path == "iterations" ||
                            cell.path == "stop_reason" || (shows_values && is_value(cell));
      if (!is_shown || HeadingOf(cell.path) == by) continue;
      headings.push_back((is_value(cell) && Find(line, "stop_reason") != nullptr ? "starting " : "") +
                         HeadingOf(cell.path));
      row.push_back(Shown(cell));
    }
    headings.emplace_back("warnings");
    row.push_back(TextOf(line, "warnings"));
    if (rows.empty()) rows.push_back(headings);
    rows.emplace_back(std::move(row)).resize(rows[0].size());
  }
  return absl::StrCat("\nThe ", options.highest ? "highest " : "lowest ", by, ":\n", FormatTable(rows));
}

// A file of results there would be read as a shard, or take the place of one.
absl::Status CheckDestination(const std::optional<std::string>& path, const std::string& folder) {
  if (!path) return absl::OkStatus();
  std::error_code error;
  const std::filesystem::path whole =
      std::filesystem::weakly_canonical(std::filesystem::absolute(*path), error);
  if ((whole.extension() == ".jsonl" || whole.filename() == "sweep.json" ||
       whole.filename() == "inputs.json" || whole.filename() == "sweep.inputs.json") &&
      std::filesystem::equivalent(whole.parent_path(), folder, error))
    return absl::InvalidArgumentError("cannot write " + *path +
                                      ": in the sweep's folder, that name is the sweep's own");
  return CheckReplaceable(*path);
}

}  // namespace

Outcome RunReport(const ReportOptions& options) {
  for (const auto& path : {options.csv, options.jsonl, options.best_inputs})
    RETURN_IF_ERROR(CheckDestination(path, options.folder));
  ASSIGN_OR_RETURN(Results results, Results::Read(options.folder));
  ASSIGN_OR_RETURN(const Summary summary, Summarize(results, options));
  std::string text = Describe(results, summary);
  if (!summary.best.empty()) {
    ASSIGN_OR_RETURN(const std::string best, DescribeBest(results, summary, options));
    text += best;
  } else if (summary.failed < std::ssize(results.places())) {
    text += "The sweep has no objective, so --by must name a column of --csv to rank the designs.\n";
  }
  RETURN_IF_ERROR(Print(text));
  if (options.csv) RETURN_IF_ERROR(WriteCsv(results, *options.csv));
  if (options.jsonl) RETURN_IF_ERROR(WriteLines(results, *options.jsonl));
  if (options.best_inputs) {
    if (summary.best.empty()) return absl::InvalidArgumentError("--best-inputs: no design is the best");
    RETURN_IF_ERROR(
        WriteBestInputs(results, results.places()[summary.best.begin()->second], *options.best_inputs));
  }
  if (std::ssize(results.places()) < results.manifest().designs) return kIncomplete;
  return summary.failed < results.manifest().designs ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace pullback::cli
