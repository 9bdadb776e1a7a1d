#ifndef PULLBACK_CLIENTS_CPP_SWEEP_H_
#define PULLBACK_CLIENTS_CPP_SWEEP_H_

#include <memory>

#include "absl/status/statusor.h"
#include "clients/cpp/call_options.h"
#include "proto/array.h"
#include "pullback/v1/service.pb.h"

namespace pullback::client {

struct Connection;

// An open Sweep call, which the destructor cancels. One thread may send while another receives. A single
// thread must receive a block's results before it sends the next.
class Sweep {
 public:
  Sweep(Sweep&& other) noexcept;
  Sweep& operator=(Sweep&& other) noexcept;
  ~Sweep();

  const v1::SweepHeader& header() const { return header_; }
  // `designs` is [design, column]. False if the call has ended, and then Receive says why.
  bool Send(const Array& designs);
  // The results of some of the designs that were sent, in their order. After Close and the last of them, it
  // gives a response with none.
  absl::StatusOr<v1::SweepResponse> Receive();
  // Says that no more designs will come.
  void Close();

 private:
  friend class Client;
  struct Stream;

  explicit Sweep(std::unique_ptr<Stream> stream);
  static absl::StatusOr<Sweep> Open(std::shared_ptr<Connection> connection, v1::SweepOpen open,
                                    const CallOptions& options);

  std::unique_ptr<Stream> stream_;
  v1::SweepHeader header_;
};

}  // namespace pullback::client

#endif  // PULLBACK_CLIENTS_CPP_SWEEP_H_
