#include "core/program/compiler.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace pullback::program {
namespace {

// Estimates of the memory that each stage's result holds.
constexpr int64_t kBytesForACharacter = 64;
constexpr int64_t kBytesForAValue = 128;
constexpr int64_t kMachineCodeBytes = int64_t{256} << 10;

void AppendValue(const Value& value, std::string& key) {
  if (const auto* const word = std::get_if<std::string>(&value))
    absl::StrAppend(&key, " ", word->size(), " ", *word);
  if (const auto* const flag = std::get_if<bool>(&value)) key += *flag ? " 1" : " 0";
  if (const auto* const number = std::get_if<double>(&value)) absl::StrAppend(&key, " ", NumberText(*number));
  if (const auto* const list = std::get_if<std::vector<Value>>(&value)) {
    for (const Value& item : *list) AppendValue(item, key);
  }
  if (const auto* const map = std::get_if<ValueMap>(&value)) {
    for (const auto& entry : *map) AppendValue(entry.second, key);
  }
}

// The clock is an argument, so a session that goes on needs no new code.
std::string KeyOf(const language::Program& program, const Problem& problem,
                  const std::set<std::string>& driven) {
  std::string key = absl::StrCat(program.id, " ", absl::StrJoin(driven, ","));
  for (const auto& [name, value] : problem.settings) {
    if (name == "start_step") continue;
    absl::StrAppend(&key, ";", name);
    AppendValue(value, key);
  }
  const auto append = [&](const auto numbers) {
    absl::StrAppend(&key, " ", numbers.size_bytes(), " ",
                    absl::string_view(reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()));
  };
  for (const auto& [name, input] : problem.inputs) {
    absl::StrAppend(&key, ";", name, input.batched ? "*" : "", input.given ? "!" : "?");
    append(std::span(input.shape));
    append(std::span(input.full_shape));
    if (input.spec->table || std::ranges::count(program.linked, name) > 0) input.values.Visit(append);
  }
  return key;
}

std::set<int> ReadByRow(const language::Lowered& lowered) {
  std::set<int> arrays;
  for (int array = 0; array < std::ssize(lowered.step.arrays); ++array) arrays.insert(array);
  Walk(lowered.step.body, [&](const ir::Instruction& instruction) {
    if (instruction.op == ir::Op::kLoad &&
        (instruction.operands.empty() || instruction.operands[0] != lowered.step.body.parameters[0]))
      arrays.erase(instruction.arrays[0]);
  });
  for (const int array : ir::Effects(lowered.observe.body).reads) arrays.erase(array);
  return arrays;
}

absl::Status TooComplexError() {
  return Error(
      absl::StatusCode::kResourceExhausted, reason::kTooLarge,
      "model.source is too complex to compile; keep fewer variables alive across its branches and loops");
}

}  // namespace

Compiler& Compiler::Shared() {
  static auto* const kCompiler = new Compiler;
  return *kCompiler;
}

absl::StatusOr<std::shared_ptr<const language::Program>> Compiler::Read(language::Source source,
                                                                        const Schema& base) try {
  return programs_.Get(absl::StrCat(source.file.size(), " ", source.file, source.text),
                       [&]() -> absl::StatusOr<Memo<language::Program>::Made> {
                         ASSIGN_OR_RETURN(const std::shared_ptr<const language::Program> program,
                                          ReadProgram(std::move(source), base));
                         return Memo<language::Program>::Made{
                             program, std::ssize(program->source.text) * kBytesForACharacter};
                       });
} catch (const ir::TooComplex&) {
  return TooComplexError();
}

absl::StatusOr<std::shared_ptr<const Variant>> Compiler::Specialize(const Problem& problem,
                                                                    const std::set<std::string>& driven) try {
  const auto& program = static_cast<const language::Program&>(*problem.schema);
  return variants_.Get(KeyOf(program, problem, driven), [&]() -> absl::StatusOr<Memo<Variant>::Made> {
    ASSIGN_OR_RETURN(language::Lowered lowered, Lower(program, problem, driven));
    std::set<int> read_by_row = ReadByRow(lowered);
    const int64_t observe_values = std::ssize(lowered.observe.values);
    schedule::Pipeline pipeline(std::move(lowered.step), std::move(lowered.observe), lowered.dtype);
    const int64_t cost = pipeline.StepCost();
    const int64_t depth = pipeline.StepDepth();
    int64_t bytes =
        (std::ssize(pipeline.step().values) + observe_values + std::ssize(lowered.sites)) * kBytesForAValue;
    for (const auto& [name, table] : lowered.tables) bytes += 8 * table.size();
    return Memo<Variant>::Made{std::make_shared<Variant>(Variant{
                                   next_id_++, std::move(pipeline), std::move(lowered.sites), cost, depth,
                                   std::move(read_by_row), lowered.sensors, std::move(lowered.tables)}),
                               bytes};
  });
} catch (const ir::TooComplex&) {
  return TooComplexError();
}

absl::StatusOr<std::shared_ptr<const Executable>> Compiler::Compile(const Variant& variant,
                                                                    const Request& request,
                                                                    const Device& device,
                                                                    const YieldCallback& yield) try {
  const auto* const cpu = dynamic_cast<const CpuDevice*>(&device);
  const DType dtype = variant.pipeline.dtype();
  const bool is_small = variant.pipeline.lanes_span_members();
  const std::string target =
      absl::StrCat(cpu != nullptr ? absl::StrCat(cpu->instruction_set()) : device.traits().description, " ",
                   dtype, " ", request.members, " ", is_small);
  const std::string key = absl::StrCat(variant.id, " ", request.entry, " ", request.mode, " ", target, " ",
                                       absl::StrJoin(request.varied, ","));
  return executables_.Get(key, [&]() -> absl::StatusOr<Memo<Executable>::Made> {
    const int lanes = cpu != nullptr ? codegen::LanesOf(cpu->instruction_set(), dtype) : 1;
    ASSIGN_OR_RETURN(ir::Function function,
                     variant.pipeline.Finish(request.entry, request.mode, request.varied, lanes));
    using Code = decltype(Executable::code);
    Code code = cpu != nullptr ? Code(runtime::Code(function, dtype, lanes, request.members, is_small))
                               : Code(runtime::GpuCode(function, dtype, request.members, is_small));
    const std::string digest = codegen::DigestOf(function, target);
    ASSIGN_OR_RETURN(
        std::shared_ptr<const codegen::MachineCode> machine,
        machine_codes_.Get(digest, [&]() -> absl::StatusOr<Memo<codegen::MachineCode>::Made> {
          ASSIGN_OR_RETURN(
              codegen::MachineCode made,
              cpu != nullptr ? codegen::Compile(function, std::get<runtime::Code>(code), *cpu, digest, yield)
                             : codegen::Compile(function, std::get<runtime::GpuCode>(code),
                                                static_cast<const GpuDevice&>(device), digest, yield));
          return Memo<codegen::MachineCode>::Made{std::make_shared<codegen::MachineCode>(std::move(made)),
                                                  kMachineCodeBytes};
        }));
    ir::Effects effects(function.body);
    effects.reads.merge(effects.writes);
    return Memo<Executable>::Made{
        std::make_shared<Executable>(Executable{std::move(function.arrays), std::move(effects.reads),
                                                std::move(code), std::move(machine)}),
        kMachineCodeBytes};
  });
} catch (const ir::TooComplex&) {
  return TooComplexError();
}

}  // namespace pullback::program
