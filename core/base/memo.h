#ifndef PULLBACK_CORE_BASE_MEMO_H_
#define PULLBACK_CORE_BASE_MEMO_H_

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "core/base/errors.h"

namespace pullback {

// Keeps the results that were used last, within a budget of bytes. It holds no lock while one is made, so two
// threads may both make it.
template <class T>
class Memo {
 public:
  struct Made {
    std::shared_ptr<const T> value;
    int64_t bytes;
  };

  explicit Memo(int64_t budget) : room_(budget) {}

  absl::StatusOr<std::shared_ptr<const T>> Get(const std::string& key,
                                               absl::FunctionRef<absl::StatusOr<Made>()> make) {
    std::unique_lock lock(mutex_);
    auto place = places_.find(key);
    if (place == places_.end()) {
      lock.unlock();
      ASSIGN_OR_RETURN(Made made, make());
      made.bytes += std::ssize(key);
      lock.lock();
      if (!places_.contains(key)) Add(key, std::move(made));
      place = places_.find(key);
    }
    entries_.splice(entries_.begin(), entries_, place->second);
    return entries_.front().second.value;
  }

 private:
  using Entries = std::list<std::pair<std::string, Made>>;

  void Add(const std::string& key, Made made) {
    for (room_ -= made.bytes; room_ < 0 && !entries_.empty(); entries_.pop_back()) {
      room_ += entries_.back().second.bytes;
      places_.erase(entries_.back().first);
    }
    entries_.emplace_front(key, std::move(made));
    places_[entries_.front().first] = entries_.begin();
  }

  std::mutex mutex_;
  int64_t room_;
  Entries entries_;  // The latest first.
  absl::flat_hash_map<std::string_view, typename Entries::iterator> places_;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_BASE_MEMO_H_
