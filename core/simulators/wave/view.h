#ifndef PULLBACK_CORE_SIMULATORS_WAVE_VIEW_H_
#define PULLBACK_CORE_SIMULATORS_WAVE_VIEW_H_

#include "core/cells/kernel.h"
#include "core/simulators/wave/layout.h"
#include "wave/functions.h"

namespace pullback::wave {

// One cell of the image. The bottom has a row and a column of zeros after its last. The VJP adds to other
// cells' adjoints, so on the CPU it runs as one chunk.
template <class L, Mode kMode>
PULLBACK_KERNEL void ViewCell(const KernelArgs& args, int member, const Pool& pool, int i, int j) {
  using T = typename L::Real;
  const auto value = [&](int port) { return args.values[port].Of<T>(member); };
  const auto derivative = [&](int port) { return args.derivatives[port].Of<T>(member); };
  const auto neighbour = [&](bool inside, int row, int column) {
    return inside ? row * pool.stride() + pool.ColumnOffset(column) : -1;
  };
  const int around[] = {neighbour(i > 0, i - 1, j), neighbour(i + 1 < pool.rows, i + 1, j),
                        neighbour(j > 0, i, j - 1), neighbour(j + 1 < pool.columns, i, j + 1)};
  const auto read_surface = [&](const T* surface, const T* refraction, T* to) {
    for (int n = 0; n < 4; ++n) to[n] = around[n] < 0 ? 0 : surface[around[n]];
    to[4] = *refraction;
  };
  T surface[] = {0,
                 0,
                 0,
                 0,
                 0,
                 static_cast<T>(i),
                 static_cast<T>(j),
                 static_cast<T>(pool.rows - 1),
                 static_cast<T>(pool.columns - 1)};
  read_surface(value(kSurface), value(kRefraction), surface);
  T seen[2];
  Refract<0>::Value<L>(surface, seen);

  const int row = L::Index(seen[0], pool.rows - 1);
  const int column = L::Index(seen[1], pool.columns - 1);
  const auto corner = [&](int n) { return ((row + n / 6) * (pool.columns + 1) + column) * 3 + n % 6; };
  T cell[14];
  for (int n = 0; n < 12; ++n) cell[n] = value(kBottom)[corner(n)];
  cell[12] = seen[0] - static_cast<T>(row);
  cell[13] = seen[1] - static_cast<T>(column);

  const int pixel = (i * pool.columns + j) * 3;
  T of_surface[9] = {};
  T of_cell[14];
  if constexpr (kMode == Mode::kValue) {
    Colour<0>::Value<L>(cell, value(kImage) + pixel);
  } else if constexpr (kMode == Mode::kJvp) {
    read_surface(derivative(kSurface), derivative(kRefraction), of_surface);
    Refract<0>::Jvp<L>(surface, of_surface, of_cell + 12);
    for (int n = 0; n < 12; ++n) of_cell[n] = derivative(kBottom)[corner(n)];
    Colour<0>::Jvp<L>(cell, of_cell, value(kImage) + pixel);
  } else {
    Colour<0>::Vjp<L>(cell, value(kImage) + pixel, of_cell);
    Refract<0>::Vjp<L>(surface, of_cell + 12, of_surface);
    for (int n = 0; n < 12 && derivative(kBottom) != nullptr; ++n)
      L::Machine::Add(derivative(kBottom) + corner(n), of_cell[n]);
    for (int n = 0; n < 4; ++n) {
      if (around[n] >= 0) L::Machine::Add(derivative(kSurface) + around[n], of_surface[n]);
    }
    if (derivative(kRefraction) != nullptr) derivative(kRefraction)[i * pool.columns + j] += of_surface[4];
  }
}

}  // namespace pullback::wave

#endif  // PULLBACK_CORE_SIMULATORS_WAVE_VIEW_H_
