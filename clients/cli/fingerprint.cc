#include "clients/cli/fingerprint.h"

#include "absl/strings/escaping.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "server/common/digest.h"

namespace pullback::cli {

std::string FingerprintOf(const google::protobuf::Message& request, const std::vector<std::string>& more) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream sink(&bytes);
    google::protobuf::io::CodedOutputStream stream(&sink);
    stream.SetSerializationDeterministic(true);
    request.SerializeToCodedStream(&stream);
  }
  Digest digest;
  digest.Add(Digest::Of(bytes));
  for (const std::string& part : more) digest.Add(Digest::Of(part));
  return absl::BytesToHexString(digest.Finish());
}

}  // namespace pullback::cli
