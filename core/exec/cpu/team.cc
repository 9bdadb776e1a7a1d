#include "core/exec/cpu/team.h"

#include <algorithm>
#include <array>

namespace pullback {
namespace {

// A few hundred microseconds: longer than the gaps between a rollout's loops.
constexpr int kSpinsBeforeSleep = 8192;

void Relax(int spins) {
  // With more threads than cores, the thread that is waited for may need this core.
  if (spins % 512 == 511) std::this_thread::yield();
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

}  // namespace

void Team::Helper::Post(State next) {
  state = next;
  if (asleep != 0 && asleep.exchange(0) != 0) asleep.notify_one();
}

void Team::Helper::Serve() {
  for (int spins = 0;; ++spins) {
    const State seen = state;
    if (seen == kStopping) return;
    if (seen == kPosted && Move(kPosted, kRunning)) {
      (*body)(begin, end);
      state.store(kDone, std::memory_order_release);
      spins = 0;
    } else if (spins < kSpinsBeforeSleep) {
      Relax(spins);
    } else {
      asleep = 1;
      if (state != kPosted && state != kStopping) asleep.wait(1);
      asleep = 0;
      spins = 0;
    }
  }
}

Team::Team(int threads) : helpers_(std::clamp(threads, 1, kMaxThreads) - 1) {
  for (Helper& helper : helpers_) threads_.emplace_back([&helper] { helper.Serve(); });
}

Team::~Team() {
  for (Helper& helper : helpers_) helper.Post(kStopping);
  for (std::thread& thread : threads_) thread.join();
}

void Team::Run(int64_t tasks, Body body) {
  const int64_t share = std::min(tasks, (std::ssize(helpers_) + 1) / ++callers_);
  std::array<Helper*, kMaxThreads> claimed;
  int parts = 1;
  for (auto helper = helpers_.begin(); helper != helpers_.end() && parts < share; ++helper) {
    if (helper->Move(kIdle, kClaimed)) claimed[parts++] = &*helper;
  }
  for (int part = 1; part < parts; ++part) {
    Helper& helper = *claimed[part];
    helper.body = &body;
    helper.begin = tasks * part / parts;
    helper.end = tasks * (part + 1) / parts;
    helper.Post(kPosted);
  }
  body(0, tasks / parts);
  for (int part = 1; part < parts; ++part) {
    Helper& helper = *claimed[part];
    if (helper.state == kPosted && helper.Move(kPosted, kDone)) body(helper.begin, helper.end);
    for (int spins = 0; helper.state != kDone; spins = (spins + 1) % kSpinsBeforeSleep) Relax(spins);
    helper.state.store(kIdle, std::memory_order_release);
  }
  --callers_;
}

}  // namespace pullback
