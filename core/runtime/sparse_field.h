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

// Where one of a list's equal parts starts. The parts share out all segments, also those that it lacks.
inline int32_t StartOfPart(const Segments& list, int64_t part, int64_t parts) {
  return part == 0 ? 0 : (part == parts || list.empty() ? INT32_MAX : list[std::ssize(list) * part / parts]);
}

class SparseField {
 public:
  static absl::StatusOr<std::unique_ptr<SparseField>> New(Context& context, const Code& code, int array,
                                                          int chunk = -1);
  ~SparseField();

  std::byte* data() const { return data_; }
  const Segments& support() const { return support_; }

  // Clear, EndScatter and Unpack change the support at once, but leave the numbers to Settle. A loop over the
  // support settles each chunk's own part, which saves a meeting of the threads.
  void Settle();
  void Settle(int32_t first, int32_t end);  // Those segments, from any thread.
  void NoteSettled();

  // `overwritten` need not become zero.
  void Clear(const Segments& overwritten = {});
  // Before a loop writes to these. False if memory has run out.
  bool Include(const Segments& segments);
  bool IncludeAll();

  // Each chunk of a scatter adds to a copy, unless there is only one.
  bool StartScatter(int chunks);
  SparseField& Target(int chunk) { return chunks_ == 1 ? *this : *copies_[chunk]; }
  // A scatter marks keys in the bytes after the array's, and comes here with each new one. A key is the sum
  // of two segments that are the same or neighbours, counted from 1, and `rows` are offsets from those.
  void Reach(int32_t key, std::span<const int32_t> rows);
  void EndChunk();
  void EndScatter();

  // To and from an array of schedule::PackedLike. Its first number is negative if the support did not fit.
  void Pack(std::byte* packed);
  void Unpack(const std::byte* packed);

 private:
  // Segments, as bits.
  struct Set {
    void Add(int64_t word, uint64_t more) {
      if (more == 0) return;
      if (bits[word] == 0) words.push_back(static_cast<int32_t>(word));
      bits[word] |= more;
    }

    uint64_t* bits = nullptr;
    std::vector<int32_t> words;  // Those that are not 0.
  };

  SparseField(Context& context, const Code& code, int array);

  bool Charge(int32_t segment);
  bool HasSparePages() const;
  void GiveBack();
  void Dilate();
  // Calls visit(part, parts) from as many threads as so many segments are worth.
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

  // Between calls the pool keeps it, all zero but for what says which pages are touched.
  std::shared_ptr<MemoryPool::Reserved> memory_;
  std::byte* data_ = nullptr;
  uint8_t* marks_ = nullptr;
  uint64_t* charged_ = nullptr;    // A bit for each segment.
  uint8_t* is_touched_ = nullptr;  // By page.
  int64_t* pages_ = nullptr;       // The count of those.

  Segments support_;
  // What Settle has to do, in this order.
  Segments stale_;
  const std::byte* unpacked_ = nullptr;  // The support's lines.
  int undrained_ = 0;                    // Copies.

  int chunks_ = 1;
  std::vector<int32_t> keys_;
  std::span<const int32_t> rows_;
  Set pending_;  // The segments of the latest keys, counted from 1, which `rows_` are yet to be added to.
  Set reached_;
  std::vector<std::unique_ptr<SparseField>> copies_;
};

}  // namespace pullback::runtime

#endif  // PULLBACK_CORE_RUNTIME_SPARSE_FIELD_H_
