#ifndef PULLBACK_CORE_RUNTIME_SPARSE_FIELD_H_
#define PULLBACK_CORE_RUNTIME_SPARSE_FIELD_H_

// A grid that is zero outside its support, a list of segments. Compiled code addresses it as any other array,
// but in virtual memory of which only the support's pages are ever touched, as in Setaluri's SPGrid.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/runtime/task.h"

namespace pullback::runtime {

using Segments = std::vector<int32_t>;  // In order.

void Unite(Segments& all, const Segments& more);

class SparseField {
 public:
  static absl::StatusOr<std::unique_ptr<SparseField>> New(Context& context, const Code& code, int array);
  ~SparseField();

  std::byte* data() const { return data_; }
  const Segments& support() const { return support_; }

  // Zeroes all but `kept`, which are about to be overwritten.
  void Clear(const Segments& kept = {});
  // Before a loop writes to these. False if memory has run out.
  bool Include(const Segments& segments);
  bool IncludeAll();

  // What a chunk of a scatter adds to: this for the first, and a copy for each other.
  bool MakeTargets(int chunks);
  SparseField& Target(int chunk) { return chunk == 0 ? *this : *copies_[chunk - 1]; }
  // A scatter marks keys in the bytes after the array's, and comes here with each new one. A key is the sum
  // of two segments that are the same or neighbours, counted from 1, and `rows` are offsets from those.
  void Reach(int32_t key, std::span<const int32_t> rows);
  void EndChunk();
  // Adds the chunks' copies in order, and leaves them zero.
  void Drain(int chunks);

  // To and from an array of schedule::PackedLike. Its first number is negative if the support did not fit.
  void Pack(std::byte* packed) const;
  void Unpack(const std::byte* packed);

 private:
  // Of 64 segments.
  struct Bits {
    uint64_t reached;
    uint64_t charged;
  };

  SparseField(Context& context, const Code& code, int array);

  bool Charge(int32_t segment);
  void Trim(int64_t segments);
  // Calls visit(first, end) on stretches of the support, from several threads.
  template <class Visit>
  void Share(int64_t segments, Visit visit) const;
  template <class Visit>
  void ForEachLine(int32_t segment, Visit visit) const;

  Context& context_;
  const Code& code_;
  const int array_;
  int64_t planes_;
  int64_t plane_bytes_;
  int64_t run_bytes_;  // Of a segment in one plane.
  int64_t segments_;
  int64_t plane_runs_;
  int64_t mark_bytes_;
  int64_t mapped_bytes_;
  std::byte* data_ = nullptr;
  // In the same mapping.
  uint8_t* marks_ = nullptr;
  Bits* bits_ = nullptr;
  uint8_t* is_resident_ = nullptr;  // By page.

  Segments support_;
  std::vector<int32_t> keys_;
  int64_t first_reached_ = INT32_MAX;
  int64_t last_reached_ = -1;
  int64_t pages_ = 0;
  std::vector<Buffer> charges_;
  std::vector<std::unique_ptr<SparseField>> copies_;
};

}  // namespace pullback::runtime

#endif  // PULLBACK_CORE_RUNTIME_SPARSE_FIELD_H_
