// Parses the command line. This is the only unit that includes CLI11, which is slow to compile.

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <exception>
#include <new>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "CLI/App.hpp"
#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "clients/cli/commands.h"
#include "clients/cli/files.h"
#include "clients/cli/numbers.h"
#include "grpc/support/log.h"

namespace pullback::cli {
namespace {

constexpr int kUsageError = 2;
constexpr char kDefaultListenAddress[] = "127.0.0.1:50051";

// What an option's value looks like. CLI11's own conversions would read 010 as 8 and -1 as 2^64 - 1.
template <class Value>
struct Syntax {
  const char* placeholder;
  const char* rule;
  std::optional<Value> (*parse)(std::string_view);
};

std::optional<std::string> ParseText(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional<std::string>(text);
}

std::optional<std::string> ParseDevice(std::string_view text) {
  return text == "auto" || text == "cpu" || text == "cuda" ? ParseText(text) : std::nullopt;
}

std::optional<int> ParseCount(std::string_view text) {
  const std::optional<int64_t> count = ParseInteger(text);
  return count && *count >= 0 && *count <= INT32_MAX ? std::optional(static_cast<int>(*count)) : std::nullopt;
}

std::optional<double> ParseFraction(std::string_view text) {
  const std::optional<double> number = ParseNumber(text);
  return number && *number > 0 && *number < 1 ? number : std::nullopt;
}

constexpr Syntax<std::string> kName = {"NAME", "a name", ParseText};
constexpr Syntax<std::string> kPath = {"PATH", "a file's path", ParseText};
constexpr Syntax<std::string> kAddress = {"HOST:PORT", "an address such as 127.0.0.1:50051", ParseText};
constexpr Syntax<std::string> kDevice = {"auto|cpu|cuda", "auto, cpu or cuda", ParseDevice};
constexpr Syntax<int> kCount = {"N", "a whole number from 0 to 2^31 - 1", ParseCount};
constexpr Syntax<uint64_t> kSeed = {"N", "a whole number from 0 to 2^64 - 1", ParseUnsigned};
constexpr Syntax<double> kFraction = {"NUMBER", "a number between 0 and 1", ParseFraction};
constexpr Syntax<int64_t> kBytes = {"BYTES", "a number of bytes, KiB, MiB or GiB, such as 256MiB",
                                    ParseBytes};

template <class Value, class Target>
CLI::Option* AddOption(CLI::App& command, const std::string& name, const Syntax<Value>& syntax,
                       Target& target, const std::string& help) {
  const auto store = [name, syntax, &target](const CLI::results_t& words) {
    std::optional<Value> parsed = syntax.parse(words.front());
    if (!parsed) {
      throw CLI::ValidationError(name + " must be " + syntax.rule + ", not `" + words.front() + "`");
    }
    Value value = *std::move(parsed);
    target = std::move(value);
    return true;
  };
  return command.add_option(name, CLI::callback_t(store), help)->type_name(syntax.placeholder);
}

std::vector<CLI::Option*> AddDeviceOptions(CLI::App& command, ServerOptions& options) {
  return {
      AddOption(command, "--device", kDevice, options.device, "Where to simulate (auto)"),
      AddOption(command, "--threads", kCount, options.threads, "CPU threads for one simulation (all cores)"),
      AddOption(command, "--tape-memory", kBytes, options.tape_memory,
                "Memory for one rollout's checkpoints (1GiB)"),
      AddOption(command, "--device-memory", kBytes, options.device_memory,
                "Memory for all scenes and tapes (most of the device's)")};
}

void AddBackendOptions(CLI::App& command, BackendOptions& options) {
  CLI::Option* server =
      AddOption(command, "--server", kAddress, options.server, "Use this server, not one in this process");
  for (CLI::Option* option : AddDeviceOptions(command, options.in_process)) option->excludes(server);
}

void AddSceneOptions(CLI::App& command, SceneOptions& options) {
  AddOption(command, "FILE", kPath, options.file, "A scene in JSON or YAML")->type_name("")->required();
  AddOption(command, "--inputs", kPath, options.inputs, "Saved inputs to use in place of the scene's own");
}

Outcome ReportParseError(const CLI::App& app, const CLI::ParseError& error) {
  if (error.get_exit_code() == EXIT_SUCCESS) {  // --help or --version
    std::ostringstream text;
    app.exit(error, text);
    if (absl::Status status = Print(text.str()); !status.ok()) return status;
    return EXIT_SUCCESS;
  }
  const std::vector<CLI::App*> commands = app.get_subcommands();
  std::string fault = error.what();
  if (commands.empty() && !app.remaining().empty()) {
    fault = "`" + app.remaining().front() + "` is not a subcommand";
  }
  const std::string command = commands.empty() ? "" : commands.front()->get_name() + " ";
  PrintToStderr("pullback: " + fault + "; see `pullback " + command + "--help`\n");
  return kUsageError;
}

Outcome Run(int argc, char** argv) {
  CLI::App app("Differentiable physics over gRPC.", "pullback");
  app.set_version_flag("--version", "pullback " PULLBACK_VERSION);
  app.require_subcommand(1);
  app.get_formatter()->column_width(34);
  Outcome outcome;
  BackendOptions backend;
  SceneOptions scene;

  ServerOptions serve_options{.listen = kDefaultListenAddress};
  CLI::App& serve = *app.add_subcommand("serve", "Run a server until SIGINT or SIGTERM");
  AddOption(serve, "--listen", kAddress, serve_options.listen,
            std::string("Where to serve gRPC; port 0 picks a free one (") + kDefaultListenAddress + ")");
  AddOption(serve, "--metrics-listen", kAddress, serve_options.metrics_listen,
            "Where to serve Prometheus metrics (nowhere)");
  AddDeviceOptions(serve, serve_options);
  serve.callback([&] { outcome = RunServe(serve_options); });

  std::optional<std::string> simulator;
  CLI::App& simulators = *app.add_subcommand("simulators", "List the simulators, or describe one");
  AddOption(simulators, "NAME", kName, simulator, "The simulator to describe")->type_name("");
  AddBackendOptions(simulators, backend);
  simulators.callback([&] { outcome = RunSimulators(backend, simulator); });

  CLI::App& eval = *app.add_subcommand("eval", "Run a scene and print its outputs and gradients as JSON");
  AddSceneOptions(eval, scene);
  AddBackendOptions(eval, backend);
  eval.callback([&] { outcome = RunEval(backend, scene); });

  OptimizeOptions optimize_options;
  CLI::App& optimize =
      *app.add_subcommand("optimize", "Minimise a scene's objective and save the best inputs");
  AddSceneOptions(optimize, scene);
  AddOption(optimize, "--out", kPath, optimize_options.out,
            "Where to save the best inputs (FILE's stem + .best.json)");
  AddOption(optimize, "--iterations", kCount, optimize_options.iterations, "The most updates (the scene's)");
  AddBackendOptions(optimize, backend);
  optimize.callback([&] { outcome = RunOptimize(backend, scene, optimize_options); });

  CheckGradientOptions check_options;
  CLI::App& check =
      *app.add_subcommand("check-gradient", "Compare a scene's gradients with finite differences");
  AddSceneOptions(check, scene);
  check.add_option("--wrt", check_options.wrt, "The inputs to check (the scene's wrt, or else all)")
      ->delimiter(',')
      ->type_name("NAME");
  AddOption(check, "--tolerance", kFraction, check_options.tolerance,
            "The relative error that passes (1e-5)");
  AddOption(check, "--seed", kSeed, check_options.seed, "Selects the random directions (0)");
  AddBackendOptions(check, backend);
  check.callback([&] { outcome = RunCheckGradient(backend, scene, check_options); });

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return ReportParseError(app, error);
  }
  return outcome;
}

void PrepareProcess() {
  // A large gradient's buffers are then reused by the next call, and not faulted in afresh.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  // A closed pipe is then a failed write, which is reported like any other.
  std::signal(SIGPIPE, SIG_IGN);
  // A socket would take the number of a closed stream and get its text. Writes to this stand-in fail.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
  // gRPC logs failures that it also returns, and each should be told once.
  if (std::getenv("GRPC_VERBOSITY") == nullptr) gpr_set_log_function([](gpr_log_func_args* /*entry*/) {});
}

int Fail(std::string_view message) {
  PrintToStderr(std::string("pullback: ").append(message).append("\n"));
  return EXIT_FAILURE;
}

}  // namespace
}  // namespace pullback::cli

int main(int argc, char** argv) {
  namespace cli = pullback::cli;
  cli::PrepareProcess();
  try {
    const cli::Outcome outcome = cli::Run(argc, argv);
    return outcome.ok() ? *outcome : cli::Fail(std::string(outcome.status().message()));
  } catch (const std::bad_alloc&) {
    return cli::Fail("out of memory");
  } catch (const std::exception& error) {
    return cli::Fail(error.what());
  }
}
