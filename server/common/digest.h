#ifndef PULLBACK_SERVER_COMMON_DIGEST_H_
#define PULLBACK_SERVER_COMMON_DIGEST_H_

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace pullback {

// SHA-256.
class Digest {
 public:
  static constexpr size_t kBytes = 32;

  Digest();
  void Add(std::string_view bytes);
  std::string Finish();

  static std::string Of(std::string_view bytes);

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_COMMON_DIGEST_H_
