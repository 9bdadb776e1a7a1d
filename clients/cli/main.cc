// Parses the command line. This is the only unit that includes CLI11, which is slow to compile.

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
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
#include "absl/strings/str_cat.h"
#include "clients/cli/commands.h"
#include "clients/cli/files.h"
#include "clients/cli/numbers.h"
#include "clients/cli/save.h"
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

using NamedPath = std::pair<std::string, std::string>;
using NamedRange = std::pair<std::string, std::pair<double, double>>;

std::optional<NamedPath> ParseSave(std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string_view::npos) return std::nullopt;
  const NamedPath save(text.substr(0, equals), text.substr(equals + 1));
  return FormatOfPath(save.second) ? std::optional(save) : std::nullopt;
}

std::optional<NamedRange> ParseRange(std::string_view text) {
  std::string name;
  if (const size_t equals = text.find('='); equals != std::string_view::npos) {
    name = text.substr(0, equals);
    text.remove_prefix(equals + 1);
  }
  const size_t comma = text.find(',');
  if (comma == std::string_view::npos) return std::nullopt;
  const std::optional<double> low = ParseNumber(text.substr(0, comma));
  const std::optional<double> high = ParseNumber(text.substr(comma + 1));
  if (!low || !high || *low == *high || !std::isfinite(*high - *low)) return std::nullopt;
  return NamedRange(name, {*low, *high});
}

std::optional<int> ParseBits(std::string_view text) {
  return text == "8" || text == "16" ? ParseCount(text) : std::nullopt;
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
constexpr Syntax<NamedPath> kSave = {
    "NAME=PATH", "NAME=PATH, with a path that ends in .npy, .png, .vtp or .vti", ParseSave};
constexpr Syntax<NamedRange> kRange = {"[NAME=]LOW,HIGH",
                                       "two different numbers, such as -1,1 or height=-1,1", ParseRange};
constexpr Syntax<int> kBits = {"8|16", "8 or 16", ParseBits};

// `keep` takes each value.
template <class Value, class Keep>
CLI::Option* AddHandler(CLI::App& command, const std::string& name, const Syntax<Value>& syntax, Keep keep,
                        const std::string& help) {
  const auto store = [name, syntax, keep](const CLI::results_t& words) {
    for (const std::string& word : words) {
      std::optional<Value> parsed = syntax.parse(word);
      if (!parsed)
        throw CLI::ValidationError(absl::StrCat(name, " must be ", syntax.rule, ", not `", word, "`"));
      keep(*std::move(parsed));
    }
    return true;
  };
  return command.add_option(name, CLI::callback_t(store), help)->type_name(syntax.placeholder);
}

template <class Value, class Target>
CLI::Option* AddOption(CLI::App& command, const std::string& name, const Syntax<Value>& syntax,
                       Target& target, const std::string& help) {
  return AddHandler(command, name, syntax, [&target](Value value) { target = std::move(value); }, help);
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

void AddSaveOptions(CLI::App& command, SaveOptions& options, const std::string& subject) {
  const auto keep_save = [&options](const NamedPath& save) { options.saves.push_back(save); };
  // CLI11 handles options in the order of their adding, so the saves are known by now.
  const auto keep_range = [&options](const NamedRange& range) {
    const auto applies = [&](const NamedPath& save) {
      return (range.first.empty() || range.first == save.first) &&
             FormatOfPath(save.second) == FileFormat::kPng;
    };
    if (std::ranges::none_of(options.saves, applies)) {
      throw CLI::ValidationError("--range needs a --save " + (range.first.empty() ? "NAME" : range.first) +
                                 "=PATH.png");
    }
    options.ranges[range.first] = range.second;
  };
  AddHandler(command, "--save", kSave, keep_save,
             "Save " + subject + " as .npy, .png, .vtp or .vti; repeatable")
      ->take_all();
  AddHandler(command, "--range", kRange, keep_range,
             "Black and white in a PNG (0,1 if that fits, or else the extremes)")
      ->take_all();
  AddOption(command, "--bits", kBits, options.bits, "The depth of a PNG (8)");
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
  SaveOptions saves;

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

  CLI::App& schema = *app.add_subcommand("schema", "Print the JSON Schema of scene files, for an editor");
  AddBackendOptions(schema, backend);
  schema.callback([&] { outcome = RunSchema(backend); });

  CLI::App& eval = *app.add_subcommand("eval", "Run a scene and print its outputs and gradients as JSON");
  AddSceneOptions(eval, scene);
  AddSaveOptions(eval, saves, "a result, gradients.NAME or inputs.NAME");
  AddBackendOptions(eval, backend);
  eval.callback([&] { outcome = RunEval(backend, scene, saves); });

  OptimizeOptions optimize_options;
  CLI::App& optimize =
      *app.add_subcommand("optimize", "Minimise a scene's objective and save the best inputs");
  AddSceneOptions(optimize, scene);
  AddOption(optimize, "--out", kPath, optimize_options.out,
            "Where to save the best inputs (FILE's stem + .best.json)");
  AddOption(optimize, "--iterations", kCount, optimize_options.iterations, "The most updates (the scene's)");
  AddSaveOptions(optimize, saves, "a variable's best value");
  AddBackendOptions(optimize, backend);
  optimize.callback([&] { outcome = RunOptimize(backend, scene, optimize_options, saves); });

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
  mallopt(M_TOP_PAD, 64 << 20);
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
