#include "core/autodiff/generator.h"

#include <algorithm>
#include <cctype>
#include <iomanip>
#include <sstream>

#include "core/autodiff/derivatives.h"
#include "core/autodiff/emitter.h"

namespace pullback::autodiff {
namespace {

template <class... Parts>
std::string Text(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

std::string CamelCase(const std::string& snake_case) {
  std::string result;
  bool starts_word = true;
  for (const char c : snake_case) {
    if (c != '_') result += starts_word ? static_cast<char>(std::toupper(c)) : c;
    starts_word = c == '_';
  }
  return result;
}

// Turns one trace into the routine of one mode. A mode is a choice of what is read and what is written:
//
//   value: reads values,                                        writes values.
//   JVP:   reads values and tangents,                           writes tangents.
//   VJP:   reads values, and adjoints where the trace wrote;    writes adjoints where the trace read.
class RoutineBuilder {
 public:
  RoutineBuilder(Tracer& tracer, Mode mode) : graph_(tracer.graph()), record_(tracer.record()) {
    AddFixedParts(mode);
    std::vector<Sym> inputs;
    std::vector<Sym> outputs;
    for (const Tracer::Transfer& transfer : record_.transfers) {
      std::vector<Sym>& side = Writes(transfer) ? outputs : inputs;
      side.insert(side.end(), transfer.values.begin(), transfer.values.end());
      if (!Writes(transfer)) AddSources(transfer, /*derivative=*/false, transfer.values);
    }
    // After the rows come the weights and the short forms of what is scattered.
    std::vector<Sym>& results = mode == Mode::kVjp ? inputs : outputs;
    results.insert(results.end(), record_.weights.begin(), record_.weights.end());
    for (const Tracer::Affine& affine : record_.affines) {
      if (IsScattered(affine, mode))
        results.insert(results.end(), affine.numbers.begin(), affine.numbers.end());
    }
    if (mode == Mode::kValue) {
      AddSinks(mode, outputs);
      return;
    }
    routine_.first_ordered_node = graph_.size();
    std::vector<Sym> seeds;
    for (const Tracer::Transfer& transfer : record_.transfers) {
      if (Writes(transfer) != (mode == Mode::kVjp)) continue;
      std::vector<Sym> values(transfer.values.size());
      for (Sym& value : values) value = graph_.NewInput();
      AddSources(transfer, /*derivative=*/true, values);
      seeds.insert(seeds.end(), values.begin(), values.end());
    }
    AddSinks(mode, (mode == Mode::kJvp ? Jvp : Vjp)(graph_, inputs, outputs, seeds, Overflow::kUnexpected));
  }

  const Routine& routine() const { return routine_; }

 private:
  Access AccessOf(const Tracer::Transfer& transfer) const { return record_.ports[transfer.port].access; }
  bool Writes(const Tracer::Transfer& transfer) const { return IsWrite(AccessOf(transfer)); }

  bool IsScattered(const Tracer::Affine& affine, Mode mode) const {
    return IsWrite(record_.ports[affine.port].access) != (mode == Mode::kVjp);
  }

  static std::string Offset(const Tracer::Transfer& transfer) {
    return Text(transfer.offset[0], ", ", transfer.offset[1]);
  }

  void AddFixedParts(Mode mode) {
    for (size_t i = 0; i < record_.constants.size(); ++i) {
      routine_.sources[record_.constants[i].id()] = {Text("k.Parameter(", i, ")")};
    }
    for (size_t axis = 0; axis < record_.node_index.size(); ++axis) {
      routine_.sources[record_.node_index[axis].id()] = {
          Text("k.NodeIndex(", 3 - record_.node_index.size() + axis, ")")};
    }
    if (const Sym not_plain = graph_.not_plain().sym; !not_plain.is_constant()) {
      routine_.sinks.push_back({"if (L::Any(", {not_plain}, {}, ")) return false;", Sink::kFirst});
    }
    if (!record_.anchor.empty()) {
      routine_.sinks.push_back({"k.Anchor(", record_.anchor, {}, ");", Sink::kBeforeReads});
    }
    for (size_t i = 0; mode == Mode::kValue && i < record_.requirements.size(); ++i) {
      routine_.sinks.push_back({Text("k.Require(", i), {record_.requirements[i].holds.sym}});
    }
  }

  void AddSources(const Tracer::Transfer& transfer, bool derivative, const std::vector<Sym>& values) {
    const Access access = AccessOf(transfer);
    const std::string data = Text(derivative ? "k.derivative(" : "k.value(", transfer.port, ")");
    const std::string row = Text("row", values[0].id());
    for (size_t i = 0; i < values.size(); ++i) {
      Source& source = routine_.sources[values[i].id()];
      if (IsStencil(access)) {
        source = {Text(row, ".at[", i, "]"),
                  Text("auto ", row, " = k.template Gather<", values.size(),
                       derivative ? ", true>(" : ", false>(", transfer.port, ", ", Offset(transfer), ");")};
      } else if (access == Access::kShared) {
        source = {Text("k.LoadShared(", data, ", ", i, ")")};
      } else {
        source = {Text("k.Load(", data, ", ", values.size(), ", ", i, ")")};
      }
    }
  }

  void AddSinks(Mode mode, const std::vector<Sym>& results) {
    auto next = results.begin();
    for (const Tracer::Transfer& transfer : record_.transfers) {
      if (Writes(transfer) == (mode == Mode::kVjp)) continue;
      const Access access = AccessOf(transfer);
      Sink sink;
      sink.arguments.assign(next, next + std::ssize(transfer.values));
      next += std::ssize(transfer.values);
      if (IsStencil(access)) continue;
      sink.call = Text(IsGrid(access) ? "k.StoreNode(" : "k.Store(", transfer.port);
      if (access == Access::kField || access == Access::kShared) {
        sink.only_if = graph_.NewInput();
        routine_.sources[sink.only_if->id()] = {Text("k.Wants(", transfer.port, ")")};
      }
      routine_.sinks.push_back(sink);
    }
    const auto of_weights = next;
    next += std::ssize(record_.weights);
    for (const Tracer::Affine& affine : record_.affines) {
      if (!IsScattered(affine, mode)) continue;
      AddScatter(affine.port, record_.weights, {next, next + std::ssize(affine.numbers)});
      next += std::ssize(affine.numbers);
      // A node's weight is a product, so its tangent has a term for each axis.
      for (int first = 0; mode == Mode::kJvp && first < std::ssize(record_.weights); first += kStencilWidth) {
        std::vector<Sym> weights = record_.weights;
        std::copy_n(of_weights + first, kStencilWidth, weights.begin() + first);
        AddScatter(affine.port, weights, affine.numbers);
      }
    }
  }

  void AddScatter(int port, std::vector<Sym> weights, const std::vector<Sym>& numbers) {
    weights.insert(weights.end(), numbers.begin(), numbers.end());
    routine_.sinks.push_back(
        {Text("k.template Scatter<", record_.anchor.size(), ", ", record_.ports[port].components, ">(", port),
         weights});
  }

  Graph& graph_;
  const Tracer::Record& record_;
  Routine routine_;
};

int PortWith(const Tracer::Record& record, Access access) {
  const auto found = std::ranges::find(record.ports, access, &Tracer::Port::access);
  return found == record.ports.end() ? -1 : static_cast<int>(found - record.ports.begin());
}

int ComponentsOf(const Tracer::Record& record, Access access) {
  const int port = PortWith(record, access);
  return port < 0 ? 0 : record.ports[port].components;
}

const char* DomainOf(const Tracer::Record& record) {
  return PortWith(record, Access::kNode) >= 0 ? "Domain::kNodes" : "Domain::kElements";
}

// The body of one mode, or nothing if a plain version is asked for and the kernel has no skippable condition.
std::string PrintBody(const TracedKernel& kernel, Mode mode, bool plain) {
  Tracer tracer;
  if (plain) tracer.graph().AssumePlain();
  kernel.trace(tracer);
  if (plain && tracer.graph().not_plain().sym.is_constant()) return "";
  return Emit(tracer.graph(), RoutineBuilder(tracer, mode).routine());
}

// The plain version gives up, before it has written anything, where a skippable condition holds. The JVP is
// seldom the hot path, so it has none, to save compile time.
std::string PrintMode(const TracedKernel& kernel, Mode mode, const std::string& function) {
  const std::string opening = "\n  template <class L>\n  static PULLBACK_KERNEL ";
  const std::string plain = mode == Mode::kJvp ? "" : PrintBody(kernel, mode, true);
  const std::string general = PrintBody(kernel, mode, false);
  if (plain.empty()) return Text(opening, "void ", function, "(L& k) {\n", general, "  }\n");
  return Text(opening, "bool Plain", function, "(L& k) {\n", plain, "    return true;\n  }\n", opening,
              "void ", function,
              "(L& k) {\n    if constexpr (L::kTriesPlain) {\n      if (__builtin_expect(Plain", function,
              "(k), 1)) return;\n    }\n", general, "  }\n");
}

// `run_name` names the kernel at run time.
std::string PrintKernel(const TracedKernel& kernel, const std::string& run_name) {
  Tracer shape;
  kernel.trace(shape);
  const Tracer::Record& record = shape.record();
  std::ostringstream out;
  out << "struct " << CamelCase(kernel.name) << " {\n"
      << "  static constexpr const char* kName = " << std::quoted(run_name) << ";\n"
      << "  static constexpr Domain kDomain = " << DomainOf(record) << ";\n"
      << "  static constexpr int kPorts = " << record.ports.size() << ";\n"
      << "  static constexpr int kNodePort = " << PortWith(record, Access::kNode) << ";\n"
      << "  static constexpr int kNodeComponents = " << ComponentsOf(record, Access::kNode) << ";\n"
      << "  static constexpr int kSetNodeComponents = " << ComponentsOf(record, Access::kSetNode) << ";\n"
      << "  static constexpr int kSetNodePort = " << PortWith(record, Access::kSetNode) << ";\n";
  out << "\n  template <class L>\n  static PULLBACK_KERNEL void Preload(L& k) {\n";
  for (size_t port = 0; port < record.ports.size(); ++port) {
    out << "    k.template Preload<" << port << ", Access{" << static_cast<int>(record.ports[port].access)
        << "}, " << record.ports[port].components << ">();\n";
  }
  out << "  }\n";
  out << PrintMode(kernel, Mode::kValue, "Value") << PrintMode(kernel, Mode::kJvp, "Jvp")
      << PrintMode(kernel, Mode::kVjp, "Vjp");
  out << "};\n\n";
  return out.str();
}

std::string PrintSpec(const TracedKernel& kernel, const std::string& run_name) {
  Tracer tracer;
  kernel.trace(tracer);
  const Tracer::Record& record = tracer.record();
  std::ostringstream out;
  out << "inline KernelSpec " << CamelCase(kernel.name) << "Spec() {\n"
      << "  return {" << std::quoted(run_name) << ", " << DomainOf(record) << ",\n          {";
  for (const Tracer::Port& port : record.ports) {
    out << "{" << std::quoted(port.name) << ", Access{" << static_cast<int>(port.access) << "}, "
        << port.components << "}, ";
  }
  out << "},\n          {";
  for (const std::string& name : record.constant_names) out << "std::string(" << std::quoted(name) << "), ";
  out << "},\n          {";
  for (const Tracer::Requirement& requirement : record.requirements) {
    out << "std::string(" << std::quoted(requirement.message) << "), ";
  }
  out << "}};\n}\n\n";
  return out.str();
}

}  // namespace

GeneratedHeaders Generate(const std::string& simulator, const std::vector<TracedKernel>& kernels) {
  const auto opening = [&](const char* include) {
    return Text("// Generated from the physics of ", simulator, ".\n#pragma once\n\n#include \"", include,
                "\"\n\nnamespace pullback::", simulator, " {\n\n");
  };
  GeneratedHeaders headers{opening("core/exec/kernel.h"), opening("core/step/kernel_spec.h")};
  std::string list;
  for (const TracedKernel& kernel : kernels) {
    headers.kernels += PrintKernel(kernel, simulator + "." + kernel.name);
    headers.specs += PrintSpec(kernel, simulator + "." + kernel.name);
    list += (list.empty() ? "" : ", ") + CamelCase(kernel.name);
  }
  headers.kernels += Text("using Kernels = KernelList<", list, ">;\n\n}\n");
  headers.specs += "}\n";
  return headers;
}

}  // namespace pullback::autodiff
