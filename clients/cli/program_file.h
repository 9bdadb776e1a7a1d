#ifndef PULLBACK_CLIENTS_CLI_PROGRAM_FILE_H_
#define PULLBACK_CLIENTS_CLI_PROGRAM_FILE_H_

// A user's program, which is the model of the simulator `program`.

#include <string>

#include "absl/status/statusor.h"
#include "clients/cpp/client.h"

namespace pullback::cli {

inline constexpr char kProgramSimulator[] = "program";

// In any letter case.
bool IsProgram(const std::string& simulator);

// The model {source: TEXT, name: NAME.py}. The name has no folder, so a sweep is the same wherever it lies.
absl::StatusOr<google::protobuf::Struct> ReadProgramFile(const std::string& path);

// The schema of the scene's simulator, or of its program.
absl::StatusOr<v1::Simulator> DescribeScene(const client::Client& client, const v1::Scene& scene);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_PROGRAM_FILE_H_
