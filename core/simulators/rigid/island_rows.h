#ifndef PULLBACK_CORE_SIMULATORS_RIGID_ISLAND_ROWS_H_
#define PULLBACK_CORE_SIMULATORS_RIGID_ISLAND_ROWS_H_

#include "core/bulk/sequence.h"
#include "core/simulators/rigid/layout.h"
#include "rigid/functions.h"

namespace pullback::rigid {

// One island's rows and lists, and the sequence that works on them.
template <class Crew, Mode kMode>
struct IslandRows {
  using T = typename Crew::Real;
  using L = typename Crew::Wide;
  template <int N = 1>
  using Rows = bulk::Rows<T, N>;

  PULLBACK_KERNEL IslandRows(const bulk::Group<Crew>& of, const Island& lists, bool logs)
      : group(of),
        settings(of.template settings<Settings>()),
        island(lists),
        table(of.Table(kIslands)),
        motion(of.Get(kMotion)),
        contact(of.Get(kContact)),
        joint(of.Get(kJoint)),
        mobility(of.Get(kMobility)),
        blocks(of.Get(kBlocks)),
        s(logs ? of.Get(kLog).Part(lists.log).value : nullptr) {}

  template <class Item, class Action>
  PULLBACK_KERNEL void For(List<Item> list, const Action& action) const {
    const Item* const items = list.In(table);
    s.Repeat(list.count, [&](int i) { action(items[i]); });
  }
  template <class Action>
  PULLBACK_KERNEL void ForBoxes(const Action& action) const {
    For(island.boxes, action);
  }
  template <class Action>
  PULLBACK_KERNEL void ForContacts(const Action& action) const {
    if (settings.has_ground) ForBoxes(action);
  }
  // Calls action(link, its first box, its second).
  template <class Action>
  PULLBACK_KERNEL void ForJoints(const Action& action) const {
    const int32_t* const a = group.Table(kEndsA);
    const int32_t* const b = group.Table(kEndsB);
    For(island.joints, [&](int link) { action(link, a[link], b[link]); });
  }

  template <int N>
  static PULLBACK_KERNEL Rows<N> Of(const Rows<>& rows, int element, int first = 0) {
    return rows.template Shifted<N>(first * rows.row + int64_t{element} * L::kLanes);
  }
  template <int N = 1>
  PULLBACK_KERNEL Rows<N> Get(Array id, int element) const {
    return Of<N>(group.Get(id), element);
  }
  template <int N = 1>
  PULLBACK_KERNEL Rows<N> Get(MotionRow first, int box) const {
    return Of<N>(motion, box, first);
  }
  template <int N = 1>
  PULLBACK_KERNEL Rows<N> Get(ContactRow first, int box) const {
    return Of<N>(contact, box, first);
  }
  template <int N = 1>
  PULLBACK_KERNEL Rows<N> Get(JointRow first, int link) const {
    return Of<N>(joint, link, first);
  }
  PULLBACK_KERNEL Rows<2> Inverse(int box) const { return Of<2>(mobility, box); }
  PULLBACK_KERNEL auto Shape(int box) const { return Join(Get<5>(kPose, box), Get<2>(kHalfSize, box)); }
  PULLBACK_KERNEL Rows<4> Block(int block) const { return Of<4>(blocks, block); }
  static PULLBACK_KERNEL typename L::Number Value(const Rows<>& rows) { return L::LoadLanes(rows.value); }

  const bulk::Group<Crew>& group;
  const Settings& settings;
  const Island island;
  const int32_t* const table;
  const Rows<> motion;
  const Rows<> contact;
  const Rows<> joint;
  const Rows<> mobility;
  const Rows<> blocks;
  bulk::Sequence<L, T, kMode> s;
};

}  // namespace pullback::rigid

#endif  // PULLBACK_CORE_SIMULATORS_RIGID_ISLAND_ROWS_H_
