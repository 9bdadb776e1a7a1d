#include "clients/cli/sweep/setup.h"

#include <algorithm>
#include <filesystem>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "clients/cli/commands/fingerprint.h"
#include "clients/cli/sweep/sampling.h"
#include "clients/cli/sweep/tables/column_names.h"
#include "clients/cli/sweep/tables/design_table.h"
#include "clients/cli/terminal/progress_bar.h"
#include "core/base/errors.h"

namespace pullback::cli {
namespace {

constexpr size_t kMaxColumns = 1 << 16;

absl::Status PlanFault(const Job& job, const std::string& path, absl::string_view fault) {
  const auto place = reader::FindEnclosing(job.file.locations, path);
  return absl::InvalidArgumentError(
      absl::StrCat(place == job.file.locations.end() ? job.path : place->second, ": ", path, ": ", fault));
}

// An input that only a column gives is one number.
absl::StatusOr<v1::EstimateResponse> ShapesOf(const SweepSetup& setup,
                                              const std::vector<ColumnName>& columns) {
  v1::EstimateRequest request;
  *request.mutable_scene() = setup.job.file.request.scene();
  for (const ColumnName& column : columns) {
    if (column.indices.empty() && !request.scene().inputs().contains(column.input))
      (*request.mutable_unknown_inputs())[column.input];
  }
  absl::StatusOr<v1::EstimateResponse> shapes = setup.backend.client.Estimate(std::move(request));
  return shapes.ok() ? shapes : Explain(shapes.status(), setup.job, {});
}

// Adds an axis for each index that a * stands for, from `first` on. `sizes` are those of the column's axes.
void Expand(ColumnName column, size_t first, std::span<const int64_t> sizes,
            const reader::SweepPlan::Axis& axis, std::vector<reader::SweepPlan::Axis>& axes) {
  while (first < column.indices.size() && column.indices[first] != "*") ++first;
  if (first == column.indices.size()) {
    axes.emplace_back(axis).column = column.Text();
    return;
  }
  for (int64_t i = 0; i < sizes[first] && axes.size() <= kMaxColumns; ++i) {
    column.indices[first] = absl::StrCat(i);
    Expand(column, first + 1, sizes, axis, axes);
  }
}

absl::StatusOr<Designs> Sample(const SweepSetup& setup, const reader::Names& settings) {
  const Job& job = setup.job;
  reader::SweepPlan plan = job.file.sweep;
  std::vector<ColumnName> columns;
  for (const reader::SweepPlan::Axis& axis : plan.axes) {
    const std::optional<ColumnName> column = ParseColumnName(axis.column, job.file.input_names);
    if (!column && ParseColumnName(axis.column, settings))
      return PlanFault(job, "sweep.vary." + axis.column,
                       "is a setting, but designs differ only in their inputs");
    if (!column) {
      const std::optional<std::string> near = NearestInput(axis.column, job.file.input_names);
      return PlanFault(
          job, "sweep.vary." + axis.column,
          "must name an input or an element, as x[0][1] does" + (near ? "; the nearest is " + *near : ""));
    }
    columns.push_back(*column);
  }
  std::optional<v1::EstimateResponse> shapes;
  const std::vector<reader::SweepPlan::Axis> written = std::exchange(plan.axes, {});
  for (size_t i = 0; i < columns.size(); ++i) {
    std::vector<int64_t> shape;
    const size_t rank = columns[i].indices.size();
    if (std::ranges::count(columns[i].indices, "*") > 0) {
      if (!shapes) {
        ASSIGN_OR_RETURN(shapes, ShapesOf(setup, columns));
      }
      const v1::TensorLayout& layout = (*shapes->mutable_inputs())[columns[i].input];
      shape.assign(layout.shape().begin(), layout.shape().end());
      if (shape.size() < rank || std::ranges::count(shape, 0) > 0)
        return PlanFault(job, "sweep.vary." + written[i].column, "the scene's input has no such elements");
    }
    Expand(columns[i], 0, std::span(shape).last(std::min(rank, shape.size())), written[i], plan.axes);
  }
  if (plan.axes.size() > kMaxColumns)
    return PlanFault(job, "sweep.vary", absl::StrCat("has more than ", kMaxColumns, " columns"));
  absl::StatusOr<Designs> designs = SampleDesigns(plan);
  return designs.ok() ? designs : PlanFault(job, "sweep.vary", designs.status().message());
}

absl::StatusOr<Designs> ReadDesigns(SweepSetup& setup) {
  Job& job = setup.job;
  const absl::StatusOr<v1::Simulator> simulator =
      DescribeScene(setup.backend.client, job.file.request.scene());
  if (!simulator.ok()) return Explain(simulator.status(), job, {});
  job.file.input_names.merge(reader::NamesOf(simulator->inputs()));
  Vocabulary vocabulary{job.file.input_names, reader::NamesOf(simulator->settings())};
  // Many tables have such a column, and that input only carries a rollout on.
  vocabulary.inputs.erase("status");
  if (!setup.table.empty()) return ReadDesignTable(setup.table, vocabulary);
  if (!job.file.sweep.axes.empty()) return Sample(setup, vocabulary.settings);
  return absl::InvalidArgumentError(
      job.path + ": it has no designs; give `sweep` a `vary` or a `table`, or use --designs");
}

absl::StatusOr<client::Arrays> CheckWithServer(const SweepSetup& setup) {
  const absl::StatusOr<client::Sweep> sweep = setup.backend.client.Sweep(setup.open);
  if (sweep.ok()) return client::FromTensors(sweep->header().inputs());
  const absl::Status& status = sweep.status();
  const std::optional<v1::Status> details = client::ErrorDetails(status);
  if (!details || details->violation().field() != "a column") return Explain(status, setup.job, {});
  if (setup.table.empty()) return PlanFault(setup.job, "sweep.vary", status.message());
  return absl::InvalidArgumentError(absl::StrCat(setup.table, ": in the header row, ", status.message()));
}

// Lets a folder of the first release go on. Its scene cannot be edited, or it would be another sweep.
void Migrate(const std::string& folder, SweepSetup& setup) {
  PrintNotice("an earlier release began " + folder +
              ", and its results stay; if the changelog names a "
              "correction to this scene, run the sweep again in a new folder");
  // Designs that were optimised differently could not be ranked.
  if (setup.open.has_optimizer() && !setup.open.optimizer().has_learning_rate())
    setup.open.mutable_optimizer()->set_learning_rate(0.01);
  // That release ignored the inputs that cannot act.
  while (const auto details = client::ErrorDetails(setup.backend.client.Sweep(setup.open).status())) {
    const v1::Violation& fault = details->violation();
    const std::string name = fault.field().substr(fault.field().find('.') + 1);
    if (fault.value() != "given" ||
        setup.open.mutable_request()->mutable_scene()->mutable_inputs()->erase(name) == 0)
      return;
  }
}

}  // namespace

absl::StatusOr<SweepSetup> SetUpSweep(const ServerOptions& server, const SceneOptions& scene,
                                      const std::string& table, const std::string& folder) {
  ASSIGN_OR_RETURN(Job job, LoadJob(scene));
  ASSIGN_OR_RETURN(Backend backend, OpenBackend({.in_process = server}));
  SweepSetup setup{std::move(job), std::move(backend)};
  RETURN_IF_ERROR(CompleteJob(setup.backend, {}, setup.job));
  const SceneFile& file = setup.job.file;
  setup.table = table.empty() ? file.sweep.table : table;
  ASSIGN_OR_RETURN(setup.designs, ReadDesigns(setup));
  *setup.open.mutable_request() = file.request;
  if (file.optimizer && file.sweep.optimizes) *setup.open.mutable_optimizer() = *file.optimizer;
  for (const std::string& column : setup.designs.columns) setup.open.add_columns(column);
  std::vector<std::string> designs = {setup.designs.identity, absl::StrCat(setup.designs.count)};
  designs.insert(designs.end(), setup.designs.labels.begin(), setup.designs.labels.end());
  setup.manifest = {FingerprintOf(setup.open, designs),
                    file.request.scene().simulator(),
                    setup.designs.count,
                    scene.inputs.has_value(),
                    kDefaults,
                    std::filesystem::path(setup.table).filename()};
  const absl::StatusOr<Manifest> held = folder.empty() ? setup.manifest : ReadManifest(folder);
  if (held.ok() && held->defaults == 1 && held->fingerprint == setup.manifest.fingerprint)
    Migrate(folder, setup);
  ASSIGN_OR_RETURN(setup.varied, CheckWithServer(setup));
  return setup;
}

}  // namespace pullback::cli
