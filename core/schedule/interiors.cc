#include <utility>

#include "core/ir/rewriter.h"
#include "core/schedule/launches.h"
#include "core/schedule/passes.h"

namespace pullback::schedule {
namespace {

using ir::Instruction;
using ir::Values;

class InteriorSpecializer : public ir::Rewriter {
 public:
  InteriorSpecializer(ir::Builder& builder, int lanes) : Rewriter(builder), lanes_(lanes) {}

 private:
  void Visit(const Instruction& loop) override {
    if (loop.op != ir::Op::kParallel) return Clone(loop);
    Instruction both{.op = loop.op, .operands = Map(loop.operands), .site = loop.site};
    const Shape extents = function_.ExtentsOf(loop);
    const int axis = LaneAxis(extents);
    const ir::Bounds interior = InteriorOf(extents[axis], lanes_);
    const auto add_body = [&](bool is_interior) {
      Values indices;
      for (const ir::Value extent : both.operands) indices.push_back(builder_.Counter(extent));
      if (is_interior) indices[axis] = builder_.Parameter(ir::Type::kInt, interior);
      Bind(loop.blocks[0].parameters, indices);
      both.blocks.push_back(builder_.Build([&] { Inline(loop.blocks[0]); }));
      both.blocks.back().parameters = indices;
    };
    add_body(false);
    if (interior.high > interior.low && SizeOf(both.blocks[0]) <= kMaxRepeatedSize) {
      add_body(true);
      if (SizeOf(both.blocks[1]) == SizeOf(both.blocks[0])) both.blocks.pop_back();
    }
    builder_.Append(std::move(both));
  }

  const int lanes_;
};

}  // namespace

void SpecializeInteriors(ir::Function& function, int lanes) {
  ir::Builder builder(function);
  InteriorSpecializer(builder, lanes).Run();
}

}  // namespace pullback::schedule
