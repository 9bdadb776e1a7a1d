#include "server/sessions/snapshot.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <array>
#include <climits>
#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"
#include "server/common/digest.h"
#include "server/common/parsed_size.h"
#include "server/sessions/snapshot_record.h"

namespace pullback {
namespace {

constexpr std::array<char, 8> kMagic = {'P', 'U', 'L', 'L', 'B', 'A', 'C', 'K'};

// Little-endian, as is every machine that this builds on.
struct Header {
  std::array<char, 8> magic;
  uint64_t version;
  uint64_t record_bytes;
};

// With its maps in order, so that equal sessions have equal snapshots.
std::string Serialize(const stored::Record& record) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream sink(&bytes);
    google::protobuf::io::CodedOutputStream coded(&sink);
    coded.SetSerializationDeterministic(true);
    record.SerializeToCodedStream(&coded);
  }
  return bytes;
}

// Every version begins with the magic and its number, and ends with the checksum. So damage to the number is
// not taken for a newer version.
absl::StatusOr<Header> ReadHeader(std::string_view bytes) {
  if (!bytes.starts_with(std::string_view(kMagic.data(), kMagic.size()))) {
    return Error(
        absl::StatusCode::kInvalidArgument, reason::kDamagedSnapshot,
        bytes.empty() ? "the snapshot is empty" : "this is not a snapshot: it does not begin with PULLBACK");
  }
  const size_t summed = bytes.size() - Digest::kBytes;
  if (bytes.size() < sizeof(Header) + Digest::kBytes ||
      Digest::Of(bytes.substr(0, summed)) != bytes.substr(summed))
    return DamagedSnapshot("its checksum does not match, so it was cut short or changed");
  Header header{};
  std::memcpy(&header, bytes.data(), sizeof(header));
  if (header.version > kSnapshotVersion) {
    return Error(absl::StatusCode::kFailedPrecondition, reason::kNewerSnapshot,
                 absl::StrCat("the snapshot has format version ", header.version,
                              ", but this server reads up to ", kSnapshotVersion, "; use a newer server"));
  }
  if (header.version == 0 || header.record_bytes > std::min<uint64_t>(summed - sizeof(header), INT_MAX))
    return DamagedSnapshot("its header is not valid");
  return header;
}

}  // namespace

absl::Status WriteSnapshot(const Snapshot& snapshot,
                           const std::function<absl::Status(std::string_view)>& write) {
  std::vector<Tensor> arrays;
  const std::string record = Serialize(ToRecord(snapshot, arrays));
  const Header header{kMagic, kSnapshotVersion, record.size()};
  Digest digest;
  const auto add = [&](const void* data, size_t size) {
    // In parts, so that a slow checksum leaves `write` its say.
    constexpr size_t kPart = size_t{1} << 20;
    for (size_t done = 0; done < size; done += kPart) {
      const std::string_view part(static_cast<const char*>(data) + done, std::min(kPart, size - done));
      digest.Add(part);
      RETURN_IF_ERROR(write(part));
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(add(&header, sizeof(header)));
  RETURN_IF_ERROR(add(record.data(), record.size()));
  for (const Tensor& array : arrays)
    RETURN_IF_ERROR(add(array.InDoubles().values().data(), array.size() * sizeof(double)));
  return write(digest.Finish());
}

absl::StatusOr<Snapshot> ReadSnapshot(std::string_view bytes, const AdmitNumbers& admit) {
  ASSIGN_OR_RETURN(const Header header, ReadHeader(bytes));
  const std::string_view body = bytes.substr(sizeof(header), bytes.size() - sizeof(header) - Digest::kBytes);
  const auto record_bytes = static_cast<int>(header.record_bytes);
  if (admit) {
    google::protobuf::io::ArrayInputStream source(body.data(), record_bytes);
    const double parsed = ParsedSize(*stored::Record::descriptor(), source, record_bytes);
    RETURN_IF_ERROR(admit((static_cast<int64_t>(parsed) + std::ssize(body)) / 8));
  }
  stored::Record record;
  if (!record.ParseFromArray(body.data(), record_bytes)) return DamagedSnapshot("its record cannot be read");
  ASSIGN_OR_RETURN(Snapshot snapshot, FromRecord(record, body.substr(record_bytes)));
  snapshot.contents.scene.AcceptInputs();
  return snapshot;
}

}  // namespace pullback
