#ifndef PULLBACK_SERVER_TELEMETRY_PERIODIC_H_
#define PULLBACK_SERVER_TELEMETRY_PERIODIC_H_

#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "server/telemetry/log.h"

namespace pullback {

// Does a chore on a thread of its own, with a pause before each time. Its end waits for one that has begun.
class Periodic {
 public:
  Periodic(std::chrono::milliseconds pause, Log& log, std::function<void()> chore)
      : thread_([pause, &log, chore = std::move(chore)](const std::stop_token& stop) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any sleeper;
          while (!sleeper.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); })) {
            try {
              chore();
            } catch (const std::exception& error) {
              log.Write(LogLevel::kError, "chore_failed", {{"message", error.what()}});
            }
          }
        }) {}

 private:
  std::jthread thread_;
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_TELEMETRY_PERIODIC_H_
