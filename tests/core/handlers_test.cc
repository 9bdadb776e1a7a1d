// The server's handlers with no transport, for what a client cannot bring about at will.

#include "proto/attachment.h"
#include "server/handlers/server_state.h"
#include "tests/support/fixtures.h"

namespace pullback {
namespace {

TEST(Handlers, FreeASessionWhoseIdNeverReachedItsClient) {
  Log log(LogLevel::kOff);
  ServerState server_state(OpenDevices("cpu"), {}, log);
  server_state.handlers().set_address("");
  v1::CreateSessionRequest request;
  v1::Scene& scene = *request.mutable_scene();
  scene.set_simulator("mpm");
  for (const auto& [name, value] : {std::pair{"grid", 16.0}, {"dt", 0.01}, {"steps", 1.0}})
    (*scene.mutable_settings()->mutable_fields())[name].set_number_value(value);
  (*scene.mutable_inputs())["x"] = MakeTensor(v1::D_TYPE_FLOAT64, {1, 2}, {0.5, 0.5});
  for (const absl::Status& sent : {absl::CancelledError("the client has gone"), absl::OkStatus()}) {
    Caller caller(Must(server_state.users().Enter("")), server_state.scheduler(),
                  [] { return absl::OkStatus(); });
    Call<v1::CreateSessionResponse> call{caller, [&](const v1::CreateSessionResponse&) { return sent; }};
    EXPECT_EQ(server_state.handlers().Handle(request, call), sent);
    EXPECT_EQ(server_state.sessions().All().size(), sent.ok() ? 1 : 0);
  }
}

TEST(Devices, GiveATapeAQuarterOfALargeGpuUnlessTheFlagSaysOtherwise) {
  struct Large : Device {
    explicit Large(const std::string& kind) : Device({.kind = kind}, {}, nullptr, int64_t{80} << 30) {}
    absl::StatusOr<std::unique_ptr<Stream>> NewStream() override { return absl::UnimplementedError(""); }
  };
  Large gpu("cuda");
  Large cpu("cpu");
  EXPECT_EQ(Devices(OpenDevices("cpu"), {}).TapeMemory(gpu), int64_t{20} << 30);
  EXPECT_EQ(Devices(OpenDevices("cpu"), {}).TapeMemory(cpu), int64_t{1} << 30);
  EXPECT_EQ(Devices(OpenDevices("cpu"), {.tape_memory = 4096}).TapeMemory(gpu), 4096);
}

}  // namespace
}  // namespace pullback
