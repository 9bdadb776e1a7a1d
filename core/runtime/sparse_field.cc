#include "core/runtime/sparse_field.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/base/errors.h"
#include "core/runtime/arrays.h"
#include "core/runtime/lines.h"

namespace pullback::runtime {
namespace {

using schedule::kSegment;

constexpr int64_t kMaxParts = 64;
constexpr int64_t kPagesInACharge = 32;
constexpr size_t kKeysBetweenCharges = 512;
constexpr char kPurpose[] = "more of the occupied part of the grid";
// The pages that a moving body has left behind are given back when they are so many.
constexpr int64_t kMostSparePages = 1024;

const int64_t kPageBytes = sysconf(_SC_PAGESIZE);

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
}

absl::StatusOr<std::unique_ptr<SparseField>> SparseField::New(Context& context, const Code& code, int array,
                                                              int chunk) {
  std::unique_ptr<SparseField> field(new SparseField(context, code, array));
  const int64_t bytes = code.BytesOf(array);
  const int64_t runs = bytes / field->run_bytes_ + 3;
  const int64_t set_bytes = WholeLines(runs / 8 + 8);
  const int64_t marks_end = bytes + WholeLines(2 * runs);
  const int64_t all = marks_end + 3 * set_bytes + kLineBytes + DivideUp(bytes, kPageBytes);
  // The same array or copy of the last call has touched the same pages.
  ASSIGN_OR_RETURN(field->memory_,
                   context.memory().Reserve(all, {bytes, field->planes_, field->run_bytes_, field->segments_,
                                                  std::ssize(code.bytes), array, chunk}));
  std::byte* next = (field->data_ = field->memory_->data) + marks_end;
  field->marks_ = reinterpret_cast<uint8_t*>(field->data_ + bytes);
  for (uint64_t** bits : {&field->charged_, &field->pending_.bits, &field->reached_.bits})
    *bits = reinterpret_cast<uint64_t*>(std::exchange(next, next + set_bytes));
  field->pages_ = reinterpret_cast<int64_t*>(next);
  field->is_touched_ = reinterpret_cast<uint8_t*>(next + kLineBytes);
  return field;
}

SparseField::~SparseField() {
  if (memory_ == nullptr) return;
  Clear();
  // After a failure or an exception it may hold more than its support, which the next user must not see.
  context_.stopped() || !keys_.empty() ? GiveBack() : Settle();
}

template <class Visit>
void SparseField::Share(int64_t segments, Visit visit) const {
  const auto parts = static_cast<int>(std::bit_floor<uint64_t>(
      std::clamp<int64_t>(segments * planes_ * run_bytes_ / kBytesForAThread, 1, kMaxParts)));
  parts == 1 ? visit(0, 1) : context_.thread_pool().Run(parts, [&](int part) { visit(part, parts); });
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
  if ((charged_[segment / 64] & bit) != 0) return true;
  charged_[segment / 64] |= bit;
  ForEachLine(segment, [&](int64_t at) { *pages_ += 1 - std::exchange(is_touched_[at / kPageBytes], 1); });
  if (*pages_ * kPageBytes <= memory_->touched) return true;
  const absl::Status status =
      context_.memory().SetTouched(*memory_, RoundUp(*pages_, kPagesInACharge) * kPageBytes, kPurpose);
  if (!status.ok()) context_.Stop(status);
  return status.ok();
}

bool SparseField::HasSparePages() const {
  return !support_.empty() && *pages_ > kMostSparePages + 2 * std::ssize(support_) * planes_;
}

void SparseField::GiveBack() {
  madvise(data_, memory_->bytes, MADV_DONTNEED);
  context_.memory().SetTouched(*memory_, 0, kPurpose).IgnoreError();
}

void SparseField::Settle() {
  if (context_.stopped() || (stale_.empty() && unpacked_ == nullptr && undrained_ == 0)) return;
  const Segments& all = support_.empty() ? stale_ : support_;
  Share(std::ssize(all), [&](int part, int parts) {
    Settle(StartOfPart(all, part, parts), StartOfPart(all, part + 1, parts));
  });
  NoteSettled();
}

void SparseField::Settle(int32_t first, int32_t end) {
  const auto within = [&](const Segments& all) {
    return std::span(std::ranges::lower_bound(all, first), std::ranges::lower_bound(all, end));
  };
  std::byte* const data = data_;
  for (const int32_t segment : within(stale_))
    ForEachLine(segment, [&](int64_t at) { std::memset(data + at, 0, kLineBytes); });
  if (unpacked_ != nullptr) {
    const std::span<const int32_t> own = within(support_);
    const std::byte* from = unpacked_ + (own.data() - support_.data()) * planes_ * run_bytes_;
    for (const int32_t segment : own)
      ForEachLine(segment, [&](int64_t at) {
        std::memcpy(data + at, std::exchange(from, from + kLineBytes), kLineBytes);
      });
  }
  const bool is_float32 = code_.dtype == DType::kFloat32;
  for (const auto& copy : std::span(copies_).first(undrained_)) {
    for (const int32_t segment : within(copy->support_)) {
      ForEachLine(segment, [&, part = copy->data_](int64_t at) {
        is_float32 ? MoveLine<float>(data + at, part + at) : MoveLine<double>(data + at, part + at);
      });
    }
  }
}

void SparseField::NoteSettled() {
  stale_.clear();
  unpacked_ = nullptr;
  for (const auto& copy : std::span(copies_).first(std::exchange(undrained_, 0))) {
    if (copy->HasSparePages()) copy->GiveBack();
    copy->support_.clear();
  }
}

void SparseField::Clear(const Segments& overwritten) {
  unpacked_ = nullptr;
  if (undrained_ > 0) Settle();
  if (HasSparePages()) {
    GiveBack();
    stale_.clear();
  } else if (!stale_.empty() || support_ != overwritten) {
    Unite(stale_, support_);
  } else {
    return;
  }
  support_.clear();
  if (overwritten.empty()) return;
  Segments rest;
  std::ranges::set_difference(stale_, overwritten, std::back_inserter(rest));
  stale_ = std::move(rest);
}

bool SparseField::Include(const Segments& segments) {
  if (support_ == segments) return true;
  if (unpacked_ != nullptr) Settle();
  if (!std::ranges::all_of(segments, [&](int32_t segment) { return Charge(segment); })) return false;
  Unite(support_, segments);
  return true;
}

bool SparseField::IncludeAll() {
  Segments all(segments_);
  std::iota(all.begin(), all.end(), 0);
  return Include(all);
}

bool SparseField::StartScatter(int chunks) {
  chunks_ = chunks;
  if (chunks == 1 || undrained_ > 0) Settle();
  while (chunks > 1 && std::ssize(copies_) < chunks) {
    absl::StatusOr<std::unique_ptr<SparseField>> copy =
        New(context_, code_, array_, static_cast<int>(copies_.size()));
    if (!copy.ok()) return context_.Stop(copy.status()), false;
    copies_.push_back(*std::move(copy));
  }
  return true;
}

void SparseField::Reach(int32_t key, std::span<const int32_t> rows) {
  // The pages that the keys so far have touched must be charged before they can be many.
  if (rows.data() != rows_.data() || keys_.size() % kKeysBetweenCharges == 0) Dilate();
  rows_ = rows;
  keys_.push_back(key);
  for (const uint32_t run : {key / 2, (key + 1) / 2}) pending_.Add(run / 64, uint64_t{1} << run % 64);
}

void SparseField::Dilate() {
  const int64_t plane_runs = DivideUp(plane_bytes_, run_bytes_);
  const auto add = [&](int64_t word, uint64_t bits) {
    if (word < 0 || word * 64 >= segments_) return;
    if (segments_ - word * 64 < 64) bits &= (uint64_t{1} << segments_ % 64) - 1;
    for (uint64_t left = bits & ~charged_[word]; left != 0; left &= left - 1)
      Charge(static_cast<int32_t>(word * 64 + std::countr_zero(left)));
    reached_.Add(word, bits);
  };
  for (const int32_t word : pending_.words) {
    const uint64_t bits = std::exchange(pending_.bits[word], 0);
    for (const int32_t row : rows_) {
      const int64_t start = int64_t{word} * 64 + row - 1;
      // The same segment of any plane.
      for (int64_t plane = start < 0 ? 0 : start / plane_runs;
           plane < planes_ && plane * plane_runs < start + 64; ++plane) {
        const int64_t first = start - plane * plane_runs;
        add(first >> 6, bits << (first & 63));
        add((first >> 6) + 1, bits >> 1 >> (63 - (first & 63)));
      }
    }
  }
  pending_.words.clear();
}

void SparseField::EndChunk() {
  Dilate();
  for (const int32_t key : keys_) marks_[key] = 0;
  Segments& reached = keys_;
  reached.clear();
  std::ranges::sort(reached_.words);
  for (const int32_t word : reached_.words) {
    for (uint64_t left = std::exchange(reached_.bits[word], 0); left != 0; left &= left - 1)
      reached.push_back(word * 64 + std::countr_zero(left));
  }
  Unite(support_, reached);
  reached.clear();
  reached_.words.clear();
}

void SparseField::EndScatter() {
  if (chunks_ == 1) return;
  for (const auto& copy : std::span(copies_).first(chunks_)) {
    if (!Include(copy->support_)) return;
  }
  undrained_ = chunks_;
}

void SparseField::Pack(std::byte* packed) {
  Settle();
  const int64_t room = code_.packed_segments.at(array_);
  const int64_t count = std::ssize(support_) <= room ? std::ssize(support_) : -1;
  code_.dtype == DType::kFloat32 ? void(*reinterpret_cast<float*>(packed) = static_cast<float>(count))
                                 : void(*reinterpret_cast<double*>(packed) = static_cast<double>(count));
  if (count <= 0) return;
  std::ranges::copy(support_, reinterpret_cast<int32_t*>(packed + kLineBytes));
  std::byte* const lines = packed + kLineBytes + WholeLines(4 * count);
  Share(count, [&](int part, int parts) {
    std::byte* to = lines + count * part / parts * planes_ * run_bytes_;
    for (int64_t i = count * part / parts; i < count * (part + 1) / parts; ++i) {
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
  if (Include(segments)) unpacked_ = packed + kLineBytes + WholeLines(4 * count);
}

}  // namespace pullback::runtime
