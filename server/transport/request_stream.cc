#include "server/transport/request_stream.h"

#include <grpcpp/support/proto_buffer_reader.h>

#include "absl/strings/str_cat.h"
#include "server/common/parsed_size.h"

namespace pullback {
namespace {

constexpr uint64_t kMaxAttachmentBytes = kMaxValues * sizeof(double);

}  // namespace

bool RequestStream::Read(google::protobuf::Message* message) {
  caller_.turn().Leave();
  grpc::ByteBuffer bytes;
  if (!read_(&bytes)) return false;
  // A chunk is needed only until the next.
  if (in_attachment_) caller_.KeepOnly(before_chunks_);
  status_ = Parse(bytes, *message);
  return status_.ok();
}

absl::Status RequestStream::Parse(grpc::ByteBuffer& bytes, google::protobuf::Message& message) {
  const auto size = static_cast<int>(bytes.Length());
  {
    grpc::ProtoBufferReader source(&bytes);
    const double parsed = ParsedSize(*message.GetDescriptor(), source, size);
    RETURN_IF_ERROR(caller_.Reserve("the request", parsed + size));
  }
  grpc::ProtoBufferReader source(&bytes);
  if (message.ParseFromZeroCopyStream(&source)) return absl::OkStatus();
  return Error(absl::StatusCode::kInvalidArgument, reason::kMalformedRequest,
               "the request is no valid " + message.GetTypeName() + ", or has text that is not UTF-8");
}

absl::Status RequestStream::AdmitAttachment(uint64_t size) {
  if (size > kMaxAttachmentBytes) {
    status_ = Violates(reason::kTooLarge, "attachment.size", absl::StrCat(size),
                       absl::StrCat("must be at most ", kMaxAttachmentBytes));
  } else {
    // It is gathered, and then copied into its tensors.
    status_ = caller_.Reserve("the attachment", 2 * static_cast<double>(size));
  }
  in_attachment_ = true;
  before_chunks_ = caller_.held();
  return status_;
}

}  // namespace pullback
