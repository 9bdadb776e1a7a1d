#include "core/autodiff/tracer.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace pullback::autodiff {

Sym Tracer::Constant(const std::string& name) {
  const auto found = std::ranges::find(record_.constant_names, name);
  if (found != record_.constant_names.end()) return record_.constants[found - record_.constant_names.begin()];
  if (record_.constants.size() == kMaxConstants) throw std::logic_error("too many constants at " + name);
  record_.constant_names.push_back(name);
  return record_.constants.emplace_back(graph_.NewInput());
}

void Tracer::Require(Condition holds, const std::string& message) {
  if (record_.requirements.size() == kMaxRequirements) throw std::logic_error("too many requirements");
  if (!holds.sym.Is(1)) record_.requirements.push_back({holds, message});
}

std::span<Sym> Tracer::Use(const std::string& name, Access access, int components,
                           std::array<int, 3> offset) {
  if (IsGrid(access) && components > kNodeComponents) throw std::logic_error(name + " overfills a node");
  const auto found = std::ranges::find_if(
      record_.ports, [&](const Port& port) { return port.name == name && port.access == access; });
  const int port = static_cast<int>(found - record_.ports.begin());
  if (found == record_.ports.end()) {
    if (port == kMaxPorts) throw std::logic_error("too many ports at " + name);
    // An executor has one scatter buffer, and it serves a gathered grid's adjoint too.
    const bool repeats_access = std::ranges::count(record_.ports, access, &Port::access) > 0;
    if (IsGrid(access) && repeats_access) throw std::logic_error(name + " is a second grid of its kind");
    const auto is_stencil = [](const Port& other) { return IsStencil(other.access); };
    if (IsStencil(access) && std::ranges::any_of(record_.ports, is_stencil)) {
      throw std::logic_error("a kernel may gather or scatter, but not both, at " + name);
    }
    record_.ports.push_back({name, access, components});
  } else if (!IsStencil(access)) {
    throw std::logic_error(name + " is read or set twice");
  }
  const size_t node = std::exchange(offset[2], 0);
  auto transfer = std::ranges::find_if(
      record_.transfers, [&](const Transfer& t) { return t.port == port && t.offset == offset; });
  if (transfer == record_.transfers.end()) {
    std::vector<Sym> values(IsStencil(access) ? kStencilWidth * components : components);
    if (!IsWrite(access)) std::ranges::generate(values, [&] { return graph_.NewInput(); });
    transfer = record_.transfers.insert(transfer, {port, offset, std::move(values)});
  }
  return std::span(transfer->values).subspan(node * components, components);
}

}  // namespace pullback::autodiff
