#ifndef PULLBACK_CORE_EXEC_VECTOR_H_
#define PULLBACK_CORE_EXEC_VECTOR_H_

namespace pullback {

// A compiler vector, for the shuffles and integer conversions that xsimd lacks. GCC keeps the attribute of a
// dependent type only in a typedef.
template <class T, int kSize>
struct Vector {
  // NOLINTNEXTLINE(modernize-use-using)
  typedef T Type __attribute__((vector_size(kSize * sizeof(T)), aligned(sizeof(T)), may_alias));
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_VECTOR_H_
