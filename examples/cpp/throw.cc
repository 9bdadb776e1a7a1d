// Finds the throw with which a ball bounces for the second time 6 m away, after 2 s.
//
// Thrown at (u, w) from the height h, it lands at the speed s = sqrt(w² + 2 g h), and bounces again at the
// time (w + s + 2 e s) / g. So with h = 1.25, g = 10 and e = 0.8, the answer is (3, 3.75).

#include <cstdio>
#include <iostream>
#include <string>

#include "pullback/client/client.h"

namespace {

namespace client = pullback::client;
namespace v1 = pullback::v1;

// Adds (value − target)² for the one number of `output` that `mask` picks.
void Aim(v1::OptimizeRequest& request, const std::string& output, const client::Array& mask, double target) {
  v1::Term& term = *request.add_objective();
  term.set_kind(v1::TERM_KIND_SQUARED_DISTANCE);
  term.set_output(output);
  *term.mutable_weight() = client::ToTensor(mask);
  *term.mutable_target() = client::ToTensor(client::Scalar(target));
}

absl::Status Run(const std::string& address) {
  const absl::StatusOr<client::Client> server = client::Client::Connect(address);
  if (!server.ok()) return server.status();
  const v1::Scene scene = client::MakeScene("bounce", {{"steps", 1}, {"dt", 10}, {"max_impacts", 2}},
                                            {{"x", {{1, 2}, {0, 1.25}}},
                                             {"v", client::Vector({1, 0})},
                                             {"gravity", client::Vector({0, -10})},
                                             {"restitution", client::Scalar(0.8)}});
  const absl::StatusOr<client::Session> session = server->CreateSession(scene);
  if (!session.ok()) return session.status();

  v1::OptimizeRequest request;
  Aim(request, "impact_x", {{2, 2}, {0, 0, 1, 0}}, 6);
  Aim(request, "impact_time", client::Vector({0, 1}), 2);
  v1::Optimizer& optimizer = *request.mutable_optimizer();
  optimizer.set_method(v1::METHOD_LBFGS);
  optimizer.set_tolerance(1e-10);
  optimizer.add_variables()->set_input("v");
  const absl::StatusOr<client::Progress> result =
      session->Optimize(request, [](const client::Progress& progress) {
        std::cout << "iteration " << progress.iteration << ": loss " << progress.loss << "\n";
        return true;
      });
  if (!result.ok()) return result.status();

  const client::Array& v = result->best_inputs.at("v");
  std::printf("throw at (%.6f, %.6f)\n", v.values[0], v.values[1]);
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = Run(argc > 1 ? argv[1] : "localhost:50051");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
