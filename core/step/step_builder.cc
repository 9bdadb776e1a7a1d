#include "core/step/step_builder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/exec/sizes.h"
#include "core/step/kernels.h"
#include "core/step/particle_order.h"

namespace pullback {
namespace {

using Kind = StepArray::Kind;

}  // namespace

StepBuilder::StepBuilder(const Problem& problem, const StepPlan* earlier)
    : problem_(problem), earlier_(earlier), plan_{problem.members, problem.steps(), problem.dtype()} {
  for (const auto& [name, value] : problem.settings) {
    if (const auto* number = std::get_if<double>(&value)) constants_[name] = *number;
  }
}

void StepBuilder::Fail(const std::string& message) {
  status_.Update(absl::InternalError("the step of " + problem_.schema->name + " is ill-formed: " + message));
}

void StepBuilder::SetTable(const std::string& name, Tensor values, bool per_member) {
  tables_[name] = {std::move(values), per_member};
}

void StepBuilder::SetTable(const std::string& name, Tensor (*make)(const Problem&)) {
  const int known = earlier_ != nullptr ? earlier_->Find(name) : -1;
  SetTable(name, known >= 0 ? earlier_->arrays[known].values : make(problem_));
}

int StepBuilder::AddTable(const std::string& name, DType dtype, Tensor values, int64_t parts) {
  const FieldLayout layout{values.size() / parts, 1, dtype};
  plan_.arrays.push_back({name, Kind::kTable, layout, std::move(values), parts});
  return static_cast<int>(plan_.arrays.size()) - 1;
}

void StepBuilder::SetGrid(int dimensions, int side, int64_t scattering_elements, const Tensor& bounds) {
  // An odd number of segments, so that a stencil's rows fall into different sets of the cache.
  const int row_stride = ((side + kSegment - 1) / kSegment | 1) * kSegment;
  plan_.grid = {dimensions, side, row_stride, (dimensions == 3 ? side : 1) * side * row_stride};
  plan_.scattering_elements = scattering_elements;
  std::vector<double> scales;
  for (const double bound : bounds.values()) {
    // A power of two, so that scaling rounds nothing.
    const double scale = MostFixedPointUnits(static_cast<int>(scattering_elements)) / bound;
    scales.push_back(std::ldexp(1.0, std::ilogb(std::clamp(scale, 0x1p-1000, 0x1p1000))));
  }
  plan_.scatter_scales =
      AddTable("scatter scales", DType::kFloat64, {bounds.shape(), std::move(scales)}, plan_.members);
}

void StepBuilder::SortBy(const std::string& positions) {
  if (plan_.scattering_elements > kOrderedRun) plan_.sorted_by = positions;
}

int StepBuilder::Array(const std::string& name, int64_t elements, int components, bool writes) {
  const FieldLayout layout{elements, components, plan_.dtype};
  if (const int known = plan_.Find(name); known >= 0) {
    if (plan_.arrays[known].layout != layout) Fail(name + " is used in two shapes");
    return known;
  }
  StepArray array{name, Kind::kTemporary, layout};
  if (const auto input = problem_.inputs.find(name); input != problem_.inputs.end()) {
    array = {name, input->second.spec->state ? Kind::kState : Kind::kInput, layout, input->second.values,
             input->second.batched ? plan_.members : 1};
    if (ElementCount(input->second.full_shape) != layout.count()) Fail(name + " does not fit its schema");
  } else if (const auto table = tables_.find(name); table != tables_.end()) {
    array = {name, Kind::kTable, layout, table->second.first, table->second.second ? plan_.members : 1};
  } else if (!writes) {
    Fail(name + " is read before it is written");
  }
  plan_.arrays.push_back(std::move(array));
  return static_cast<int>(plan_.arrays.size()) - 1;
}

// An input or table that no stage has used yet becomes a plain array.
int StepBuilder::Existing(const std::string& name) {
  if (const int known = plan_.Find(name); known >= 0) return known;
  if (problem_.inputs.contains(name))
    return Array(name, ElementCount(problem_.inputs.at(name).full_shape), 1, false);
  return Array(name, tables_.contains(name) ? tables_[name].first.size() : 0, 1, false);
}

void StepBuilder::Run(const KernelSpec& kernel, int64_t elements, const std::string& element_name) {
  Stage stage{kernel.name, kernel.domain, elements, elements, {}, {}, kernel.requirements, element_name};
  for (const auto& [name, access, components] : kernel.ports) {
    if (IsWrite(access) && access != Access::kSetState && plan_.Find(name) >= 0) Fail(name + " is set twice");
    int array = 0;
    if (IsGrid(access)) {
      // A gather reads whole registers, which may reach past the last node.
      array = Array(name, plan_.grid.nodes + kFieldBlock, components, IsWrite(access));
      if (IsWrite(access)) plan_.arrays[array].kind = IsStencil(access) ? Kind::kScattered : Kind::kGathered;
    } else if (access == Access::kShared) {
      array = Array(name, components, 1, false);
    } else {
      array = Array(name, elements, components, IsWrite(access));
    }
    const Kind kind = plan_.arrays[array].kind;
    const bool as_state = access == Access::kState || access == Access::kSetState;
    if (as_state != (kind == Kind::kState) || (access == Access::kSetField && kind != Kind::kTemporary) ||
        (access == Access::kShared && kind == Kind::kTemporary)) {
      Fail(kernel.name + " uses " + name + " as what it is not");
    }
    stage.ports.push_back({.array = array, .access = access, .components = components});
  }
  for (const std::string& name : kernel.constants) {
    if (!constants_.contains(name)) Fail(kernel.name + " needs the constant " + name);
    stage.constants.push_back(constants_[name]);
  }
  plan_.stages.push_back(std::move(stage));
}

void StepBuilder::RunOnGrid(const KernelSpec& kernel) { Run(kernel, plan_.grid.nodes, "node"); }

void StepBuilder::Declare(const std::string& name, int64_t count) { Array(name, count, 1, true); }

// Adds the two ports of a compressed sparse row index. A row keeps its entries' order.
void StepBuilder::AddRowIndex(const Entries& entries, int64_t rows, Stage& stage) {
  const int64_t parts = std::ssize(entries);
  const int64_t most = std::ssize(*std::ranges::max_element(entries, {}, &Entries::value_type::size));
  std::vector<double> starts;
  std::vector<double> columns(parts * most);
  for (int64_t part = 0; part < parts; ++part) {
    std::vector<int32_t> next(rows + 1);
    for (const auto& [row, column] : entries[part]) ++next[row + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    starts.insert(starts.end(), next.begin(), next.end());
    for (const auto& [row, column] : entries[part]) columns[part * most + next[row]++] = column;
  }
  for (std::vector<double>* table : {&starts, &columns}) {
    const Shape shape = {std::ssize(*table)};
    const std::string name = absl::StrCat("index ", plan_.arrays.size());
    stage.ports.push_back({AddTable(name, DType::kInt32, {shape, std::move(*table)}, parts), Access::kField});
  }
}

void StepBuilder::AddSumRows(const StagePort& in, int64_t columns, const StagePort& out, int64_t rows,
                             Entries entries) {
  Stage stage{step::SumRows::kName, Domain::kScalar, rows, columns, {in, out}};
  AddRowIndex(entries, rows, stage);
  for (auto& part : entries) {
    for (auto& [row, column] : part) std::swap(row, column);
  }
  AddRowIndex(entries, columns, stage);
  plan_.stages.push_back(std::move(stage));
}

void StepBuilder::Add(const std::string& from, bool by_step, const std::string& to, int64_t offset,
                      int64_t count) {
  if (count == 0) return;
  const int source = Existing(from);
  const FieldLayout layout = plan_.arrays[source].layout;
  Entries entries(1);
  for (int32_t i = 0; i < count; ++i) entries[0].emplace_back(i, layout.Offset(i));
  AddSumRows({source, Access::kField, 0, by_step ? count : 0}, by_step ? count : layout.padded_count(),
             {Existing(to), Access::kSetField, offset}, count, std::move(entries));
}

// Sums many numbers into few, or spreads few over many, whose VJP is such a sum. `entries` pair an offset in
// `few` with one in `many`. A long sum goes in pieces, so that a GPU has threads to share it.
void StepBuilder::AddInPieces(int many, int few, bool sums, const Entries& entries) {
  Entries to_pieces(entries.size());
  Entries from_pieces(entries.size());
  int64_t piece_count = 0;
  for (size_t part = 0; part < entries.size(); ++part) {
    struct OpenPiece {
      int32_t piece = 0;
      int32_t terms = 0;
    };
    std::vector<OpenPiece> open(plan_.arrays[few].layout.padded_count());
    std::vector<int32_t> lengths(open.size());
    for (const auto& [sum, term] : entries[part]) ++lengths[sum];
    // A thread then has as many terms at each of the two levels.
    for (int32_t& length : lengths)
      length = static_cast<int32_t>(RoundUp(std::lround(std::sqrt(length)), step::SumRows::kRun));
    for (const auto& [sum, term] : entries[part]) {
      if (open[sum].terms++ % lengths[sum] == 0) {
        open[sum].piece = static_cast<int32_t>(from_pieces[part].size());
        from_pieces[part].push_back(sums ? std::pair(sum, open[sum].piece) : std::pair(open[sum].piece, sum));
      }
      to_pieces[part].push_back(sums ? std::pair(open[sum].piece, term) : std::pair(term, open[sum].piece));
    }
    piece_count = std::max(piece_count, std::ssize(from_pieces[part]));
  }
  const int pieces = Array(absl::StrCat("pieces ", plan_.arrays.size()), piece_count, 1, true);
  const auto add = [&](int from, int to, Entries& ones) {
    AddSumRows({from, Access::kField}, plan_.arrays[from].layout.padded_count(), {to, Access::kSetField},
               plan_.arrays[to].layout.padded_count(), std::move(ones));
  };
  add(sums ? many : few, pieces, sums ? to_pieces : from_pieces);
  add(pieces, sums ? few : many, sums ? from_pieces : to_pieces);
}

void StepBuilder::Spread(const std::string& table, const std::string& index, const std::string& field) {
  const BoundInput& indices = problem_.inputs.at(index);
  const int64_t elements = ElementCount(indices.full_shape);
  Entries entries(indices.batched ? plan_.members : 1);
  for (int64_t part = 0; part < std::ssize(entries); ++part) {
    const std::span<const double> given = indices.OfMember(part);
    for (int32_t element = 0; element < elements; ++element) {
      const auto row = static_cast<int32_t>(given[element % given.size()]);
      if (row >= 0) entries[part].emplace_back(row, element);
    }
  }
  const int few = Existing(table);
  AddInPieces(Array(field, elements, 1, true), few, false, entries);
}

void StepBuilder::Total(const std::string& field, const std::string& total) {
  const int many = Existing(field);
  const FieldLayout layout = plan_.arrays[many].layout;
  Entries entries(1);
  for (int64_t i = 0; i < layout.count(); ++i)
    entries[0].emplace_back(layout.Offset(i % layout.components), layout.Offset(i));
  AddInPieces(many, Array(total, 1, layout.components, true), true, entries);
}

void StepBuilder::DenseLayer(const std::string& weights, const std::string& bias, const std::string& in,
                             const std::string& out) {
  const int64_t rows = problem_.inputs.at(weights).full_shape[0];
  const int64_t columns = problem_.inputs.at(weights).full_shape[1];
  plan_.stages.push_back({step::DenseLayer::kName,
                          Domain::kScalar,
                          rows,
                          std::max(rows, columns),
                          {{Existing(weights), Access::kField},
                           {Existing(bias), Access::kField},
                           {Array(in, columns, 1, false), Access::kField},
                           {Array(out, rows, 1, true), Access::kSetField}},
                          {static_cast<double>(rows), static_cast<double>(columns)}});
}

absl::StatusOr<StepPlan> StepBuilder::Finish() && {
  for (const auto& [name, input] : problem_.inputs) {
    if (!input.spec->state) continue;
    std::map<Access, int> uses;
    for (const Stage& stage : plan_.stages) {
      for (const StagePort& port : stage.ports)
        uses[port.access] += plan_.arrays[port.array].name == name ? 1 : 0;
    }
    if (uses[Access::kState] == 0 || uses[Access::kSetState] != 1) Fail(name + " must be read, and set once");
  }
  if (std::ranges::count(plan_.stages, Domain::kNodes, &Stage::domain) > 1) Fail("it updates the grid twice");
  RETURN_IF_ERROR(status_);
  return std::move(plan_);
}

}  // namespace pullback
