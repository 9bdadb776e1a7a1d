#include "core/runtime/sparse_field.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/runtime/arrays.h"

namespace pullback::runtime {
namespace {

using schedule::kSegment;

constexpr int kLineBytes = 64;
constexpr int64_t kBytesForAThread = int64_t{1} << 14;
constexpr int64_t kMaxParts = 64;
constexpr int64_t kPagesInACharge = 32;
// The pages that a moving body has left behind are given back when they are so many.
constexpr int64_t kMostSparePages = 1024;

const int64_t kPageBytes = sysconf(_SC_PAGESIZE);

template <class Real>
void MoveLine(std::byte* __restrict total, std::byte* __restrict copy) {
  using Reals [[gnu::vector_size(16), gnu::may_alias]] = Real;
  for (int i = 0; i < kLineBytes / 16; ++i)
    reinterpret_cast<Reals*>(total)[i] += std::exchange(reinterpret_cast<Reals*>(copy)[i], Reals{});
}

}  // namespace

// Chunks mostly follow each other in space, so little has to move.
void Unite(Segments& all, const Segments& more) {
  if (more.empty() || all == more) return;
  if (all.empty() || all.back() < more[0]) return void(all.insert(all.end(), more.begin(), more.end()));
  const Segments tail(std::ranges::lower_bound(all, more[0]), all.end());
  const size_t kept = all.size() - tail.size();
  all.resize(all.size() + more.size());
  all.erase(std::ranges::set_union(tail, more, all.begin() + static_cast<int64_t>(kept)).out, all.end());
}

SparseField::SparseField(Context& context, const Code& code, int array)
    : context_(context), code_(code), array_(array) {
  const schedule::Layout& layout = code.layouts[array];
  planes_ = layout.pitch > 1 ? 1 : layout.components;
  plane_bytes_ = layout.size / planes_ * BytesOf(code.dtype);
  run_bytes_ = kSegment * layout.pitch * BytesOf(code.dtype);
  segments_ = layout.count / kSegment;
  plane_runs_ = DivideUp(plane_bytes_, run_bytes_);
  const int64_t bytes = code.BytesOf(array);
  mark_bytes_ = WholeLines(2 * (planes_ * plane_runs_ + 2));
  mapped_bytes_ =
      bytes + mark_bytes_ + (segments_ / 64 + 1) * int64_t{sizeof(Bits)} + DivideUp(bytes, kPageBytes);
}

absl::StatusOr<std::unique_ptr<SparseField>> SparseField::New(Context& context, const Code& code, int array) {
  std::unique_ptr<SparseField> field(new SparseField(context, code, array));
  void* const data = mmap(nullptr, field->mapped_bytes_, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) {
    return Error(absl::StatusCode::kResourceExhausted, reason::kOutOfMemory,
                 absl::StrCat("the system has no addresses for a grid of ", field->mapped_bytes_, " bytes"));
  }
  madvise(data, field->mapped_bytes_, MADV_NOHUGEPAGE);
  field->data_ = static_cast<std::byte*>(data);
  field->marks_ = static_cast<uint8_t*>(data) + code.BytesOf(array);
  field->bits_ = reinterpret_cast<Bits*>(field->marks_ + field->mark_bytes_);
  field->is_resident_ = reinterpret_cast<uint8_t*>(field->bits_ + field->segments_ / 64 + 1);
  return field;
}

SparseField::~SparseField() {
  if (data_ != nullptr) munmap(data_, mapped_bytes_);
}

template <class Visit>
void SparseField::Share(int64_t segments, Visit visit) const {
  const auto parts = static_cast<int64_t>(std::bit_floor<uint64_t>(
      std::clamp<int64_t>(segments * planes_ * run_bytes_ / kBytesForAThread, 1, kMaxParts)));
  if (parts == 1) return visit(0, segments);
  context_.team().Run(static_cast<int>(parts),
                      [&](int part) { visit(segments * part / parts, segments * (part + 1) / parts); });
}

template <class Visit>
void SparseField::ForEachLine(int32_t segment, Visit visit) const {
  const int64_t run_bytes = run_bytes_;
  for (int64_t plane = 0, planes = planes_; plane < planes; ++plane) {
    const int64_t first = plane * plane_bytes_ + segment * run_bytes;
    for (int64_t at = first; at < first + run_bytes; at += kLineBytes) visit(at);
  }
}

bool SparseField::Charge(int32_t segment) {
  const uint64_t bit = uint64_t{1} << segment % 64;
  if ((std::exchange(bits_[segment / 64].charged, bits_[segment / 64].charged | bit) & bit) != 0) return true;
  ForEachLine(segment, [&](int64_t at) { pages_ += 1 - std::exchange(is_resident_[at / kPageBytes], 1); });
  while (pages_ > std::ssize(charges_) * kPagesInACharge) {
    absl::StatusOr<Buffer> charge =
        context_.memory().Charge(kPagesInACharge * kPageBytes, "the occupied part of the grid");
    if (!charge.ok()) return context_.Stop(charge.status()), false;
    charges_.push_back(*std::move(charge));
  }
  return true;
}

// It is all zero, and has just had so many segments.
void SparseField::Trim(int64_t segments) {
  if (pages_ <= kMostSparePages + 2 * segments * planes_) return;
  madvise(data_, mapped_bytes_, MADV_DONTNEED);
  pages_ = 0;
  charges_.clear();
}

void SparseField::Clear(const Segments& kept) {
  if (support_ == kept) return;
  const bool trims = pages_ > kMostSparePages + 2 * std::ssize(support_) * planes_;
  if (!kept.empty()) {
    Segments stale;
    std::ranges::set_difference(support_, kept, std::back_inserter(stale));
    support_ = std::move(stale);
  }
  Share(std::ssize(support_), [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i)
      ForEachLine(support_[i], [data = data_](int64_t at) { std::memset(data + at, 0, kLineBytes); });
  });
  support_.clear();
  if (trims) Trim(0);
}

bool SparseField::Include(const Segments& segments) {
  if (support_ == segments) return true;
  if (!std::ranges::all_of(segments, [&](int32_t segment) { return Charge(segment); })) return false;
  Unite(support_, segments);
  return true;
}

bool SparseField::IncludeAll() {
  Segments all(segments_);
  std::iota(all.begin(), all.end(), 0);
  return Include(all);
}

bool SparseField::MakeTargets(int chunks) {
  while (std::ssize(copies_) < chunks - 1) {
    absl::StatusOr<std::unique_ptr<SparseField>> copy = New(context_, code_, array_);
    if (!copy.ok()) return context_.Stop(copy.status()), false;
    copies_.push_back(*std::move(copy));
  }
  return true;
}

void SparseField::Reach(int32_t key, std::span<const int32_t> rows) {
  keys_.push_back(key);
  int64_t first = first_reached_;
  int64_t last = last_reached_;
  for (const int32_t row : rows) {
    for (const int32_t run : {key / 2 - 1 + row, (key + 1) / 2 - 1 + row}) {
      const auto segment = static_cast<uint32_t>(planes_ == 1 ? run : run % plane_runs_);
      if (segment >= segments_) continue;
      Bits& bits = bits_[segment / 64];
      bits.reached |= uint64_t{1} << segment % 64;
      if ((bits.reached & ~bits.charged) != 0) [[unlikely]]
        Charge(static_cast<int32_t>(segment));
      first = std::min<int64_t>(first, segment);
      last = std::max<int64_t>(last, segment);
    }
  }
  first_reached_ = first;
  last_reached_ = last;
}

void SparseField::EndChunk() {
  for (const int32_t key : keys_) marks_[key] = 0;
  keys_.clear();
  Segments& reached = keys_;
  for (int64_t word = first_reached_ / 64; word * 64 <= last_reached_; ++word) {
    if (bits_[word].reached == 0) continue;
    for (uint64_t left = std::exchange(bits_[word].reached, 0); left != 0; left &= left - 1)
      reached.push_back(static_cast<int32_t>(word * 64 + std::countr_zero(left)));
  }
  Unite(support_, reached);
  reached.clear();
  first_reached_ = INT32_MAX;
  last_reached_ = -1;
}

void SparseField::Drain(int chunks) {
  const std::span copies(copies_.data(), chunks - 1);
  if (copies.empty()) return;
  for (const auto& copy : copies) Include(copy->support_);
  const bool is_float32 = code_.dtype == DType::kFloat32;
  Share(context_.stopped() ? 0 : std::ssize(support_), [&](int64_t first, int64_t end) {
    for (const auto& copy : first < end ? copies : copies.first(0)) {
      const Segments& own = copy->support_;
      for (auto segment = std::ranges::lower_bound(own, support_[first]);
           segment != own.end() && *segment <= support_[end - 1]; ++segment) {
        ForEachLine(*segment, [&, total = data_, part = copy->data_](int64_t at) {
          is_float32 ? MoveLine<float>(total + at, part + at) : MoveLine<double>(total + at, part + at);
        });
      }
    }
  });
  for (const auto& copy : copies) {
    copy->Trim(std::ssize(copy->support_));
    copy->support_.clear();
  }
}

void SparseField::Pack(std::byte* packed) const {
  const int64_t room = code_.packed_segments.at(array_);
  const int64_t count = std::ssize(support_) <= room ? std::ssize(support_) : -1;
  code_.dtype == DType::kFloat32 ? void(*reinterpret_cast<float*>(packed) = static_cast<float>(count))
                                 : void(*reinterpret_cast<double*>(packed) = static_cast<double>(count));
  if (count <= 0) return;
  std::ranges::copy(support_, reinterpret_cast<int32_t*>(packed + kLineBytes));
  std::byte* const lines = packed + kLineBytes + WholeLines(4 * count);
  Share(count, [&](int64_t first, int64_t end) {
    std::byte* to = lines + first * planes_ * run_bytes_;
    for (int64_t i = first; i < end; ++i) {
      ForEachLine(support_[i], [&, data = data_](int64_t at) {
        std::memcpy(std::exchange(to, to + kLineBytes), data + at, kLineBytes);
      });
    }
  });
}

void SparseField::Unpack(const std::byte* packed) {
  const auto count =
      static_cast<int64_t>(code_.dtype == DType::kFloat32 ? *reinterpret_cast<const float*>(packed)
                                                          : *reinterpret_cast<const double*>(packed));
  const auto* const list = reinterpret_cast<const int32_t*>(packed + kLineBytes);
  const Segments segments(list, list + count);
  Clear(segments);
  if (!Include(segments)) return;
  const std::byte* const lines = packed + kLineBytes + WholeLines(4 * count);
  Share(count, [&](int64_t first, int64_t end) {
    const std::byte* from = lines + first * planes_ * run_bytes_;
    for (int64_t i = first; i < end; ++i) {
      ForEachLine(segments[i], [&, data = data_](int64_t at) {
        std::memcpy(data + at, std::exchange(from, from + kLineBytes), kLineBytes);
      });
    }
  });
}

}  // namespace pullback::runtime
