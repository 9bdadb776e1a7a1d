#ifndef PULLBACK_CORE_STUDY_DESIGN_COLUMNS_H_
#define PULLBACK_CORE_STUDY_DESIGN_COLUMNS_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/scene/problem.h"

namespace pullback {

// The input that a column names: x for x[0][1].
std::string InputOfColumn(const std::string& column);

// Turns a design's row of numbers into inputs. A column names an input or one of its numbers.
class DesignColumns {
 public:
  // Gives `scene` each input that a column names, in the shape that it has in every design.
  static absl::StatusOr<DesignColumns> Make(const std::vector<std::string>& names, Scene& scene,
                                            const AdmitNumbers& admit);

  int64_t size() const { return size_; }
  TensorMap Starts() const;  // Before a design's values go in.
  SceneValues InputsOf(std::span<const double> row) const;

 private:
  struct Input {
    Tensor start;
    int64_t whole = -1;                  // The column that sets all of it.
    std::map<int64_t, int64_t> columns;  // Or those that set one number, by its offset.
  };

  absl::Status Add(const std::string& text, const BoundInput& bound, const Shape& indices,
                   const AdmitNumbers& admit);

  std::map<std::string, Input> inputs_;
  int64_t size_ = 0;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_DESIGN_COLUMNS_H_
