#include <grpc/grpc.h>

#include <string>
#include <string_view>

#include "server/transport/service.h"

namespace pullback {
namespace {

using grpc::experimental::InterceptionHookPoints;
using grpc::experimental::ServerRpcInfo;

class Guard : public grpc::experimental::Interceptor {
 public:
  Guard(const ServiceParts& parts, ServerRpcInfo& call) : parts_(parts), call_(call) {}

  void Intercept(grpc::experimental::InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(InterceptionHookPoints::POST_RECV_INITIAL_METADATA)) {
      if (const absl::Status status = Enter(); !status.ok()) {
        // An interceptor has no other way to end a call with a status of its choice.
        grpc_call_cancel_with_status(call_.server_context()->c_call(),
                                     static_cast<grpc_status_code>(status.code()),
                                     std::string(status.message()).c_str(), nullptr);
      }
    }
    batch->Proceed();
  }

 private:
  absl::Status Enter() {
    ASSIGN_OR_RETURN(const std::string user, parts_.authenticator.Identify(*call_.server_context()));
    ASSIGN_OR_RETURN(visit_, parts_.server_state.users().Enter(user));
    return absl::OkStatus();
  }

  const ServiceParts& parts_;
  ServerRpcInfo& call_;
  Users::Visit visit_;
};

class GuardFactory : public grpc::experimental::ServerInterceptorFactoryInterface {
 public:
  explicit GuardFactory(const ServiceParts& parts) : parts_(parts) {}

  grpc::experimental::Interceptor* CreateServerInterceptor(ServerRpcInfo* call) override {
    const bool reflects =
        call->method() != nullptr && std::string_view(call->method()).starts_with("/grpc.reflection.");
    return reflects ? new Guard(parts_, *call) : nullptr;
  }

 private:
  const ServiceParts parts_;
};

}  // namespace

std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> NewReflectionGuard(
    const ServiceParts& parts) {
  return std::make_unique<GuardFactory>(parts);
}

}  // namespace pullback
