#ifndef PULLBACK_CORE_EVENTS_TABLEAU_H_
#define PULLBACK_CORE_EVENTS_TABLEAU_H_

#include "core/exec/kernel.h"

namespace pullback::events {

inline constexpr int kMaxStages = 6;

// An explicit Runge-Kutta pair. Row `stages` of `a` gives the step's result, and the slope there may take
// part in the estimate of its error.
struct Tableau {
  int stages;
  int order;  // The estimate shrinks with this power of the step.
  double c[kMaxStages + 1];
  double a[kMaxStages + 1][kMaxStages];
  double error[kMaxStages + 1];
};

// Tsitouras (2011).
PULLBACK_KERNEL constexpr Tableau Tsit5() {
  return {
      6,
      5,
      {0, 0.161, 0.327, 0.9, 0.9800255409045097, 1, 1},
      {{},
       {0.161},
       {-0.008480655492356989, 0.335480655492357},
       {2.8971530571054935, -6.359448489975075, 4.3622954328695815},
       {5.325864828439257, -11.748883564062828, 7.4955393428898365, -0.09249506636175525},
       {5.86145544294642, -12.92096931784711, 8.159367898576159, -0.071584973281401, -0.028269050394068383},
       {0.09646076681806523, 0.01, 0.4798896504144996, 1.379008574103742, -3.290069515436081,
        2.324710524099774}},
      {-0.00178001105222577714, -0.0008164344596567469, 0.007880878010261995, -0.1447110071732629,
       0.5823571654525552, -0.45808210592918697, 1.0 / 66}};
}

// Bogacki and Shampine (1989).
PULLBACK_KERNEL constexpr Tableau Bosh3() {
  return {3,
          3,
          {0, 0.5, 0.75, 1},
          {{}, {0.5}, {0, 0.75}, {2.0 / 9, 1.0 / 3, 4.0 / 9}},
          {-5.0 / 72, 1.0 / 12, 1.0 / 9, -1.0 / 8}};
}

PULLBACK_KERNEL constexpr Tableau Heun() { return {2, 2, {0, 1, 1}, {{}, {1}, {0.5, 0.5}}, {-0.5, 0.5}}; }

}  // namespace pullback::events

#endif  // PULLBACK_CORE_EVENTS_TABLEAU_H_
