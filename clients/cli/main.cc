// Parses the command line. This is the only unit that includes CLI11, which is slow to compile.

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <iterator>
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
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/option_syntax.h"
#include "clients/cli/formats/files.h"
#include "clients/cli/formats/save.h"
#include "clients/cli/sweep/commands.h"
#include "grpc/support/log.h"

namespace pullback::cli {
namespace {

constexpr int kUsageError = 2;
constexpr char kDefaultListenAddress[] = "127.0.0.1:50051";
constexpr char kCompileCommand[] = "compile-bitcode";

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

std::string FromEnvironment(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string UsualProgramCache() {
  if (const std::string caches = FromEnvironment("XDG_CACHE_HOME"); !caches.empty())
    return caches + "/pullback";
  return FromEnvironment("HOME").empty() ? "" : FromEnvironment("HOME") + "/.cache/pullback";
}

std::vector<CLI::Option*> AddDeviceOptions(CLI::App& command, ServerOptions& options) {
  options.program_cache = UsualProgramCache();
  options.compiler = {"/proc/self/exe", kCompileCommand};
  return {AddOption(command, "--device", kDevice, options.device, "Where to simulate (auto)"),
          AddOption(command, "--threads", kThreads, options.threads,
                    "CPU threads for one simulation (all cores)"),
          AddOption(command, "--instruction-set", kInstructionSet, options.instruction_set,
                    "The CPU's: avx512, avx2 or baseline (the widest that it has)"),
          AddOption(command, "--tape-memory", kBytes, options.tape_memory,
                    "Memory for one rollout's checkpoints (1GiB; a quarter of a GPU's)"),
          AddOption(command, "--device-memory", kBytes, options.device_memory,
                    "Memory for a device's scenes and tapes (most of it)"),
          AddOption(command, "--host-memory", kBytes, options.limits.host_memory,
                    "Memory for requests, replies and sessions (3/8 of the host's)"),
          AddOption(command, "--program-cache", kFolder, options.program_cache,
                    "Where to keep compiled programs (~/.cache/pullback)"),
          AddOption(command, "--max-work", kPositive, options.limits.max_work,
                    "Element updates in one call (1e14)")};
}

void AddLimitOptions(CLI::App& command, Limits& limits) {
  command.option_defaults()->group("Sharing");
  AddOption(command, "--user-memory", kBytes, limits.user_memory,
            "A user's host memory, and again device memory (half of each)");
  AddOption(command, "--session-memory", kBytes, limits.session_memory,
            "Likewise for a session (its user's)");
  AddOption(command, "--max-calls", kPositiveCount, limits.max_calls, "Open calls (1024)");
  AddOption(command, "--user-calls", kPositiveCount, limits.user_calls,
            "A user's open calls (a quarter of those)");
  AddOption(command, "--user-sessions", kPositiveCount, limits.user_sessions, "A user's sessions (2048)");
  AddOption(command, "--jobs", kPositiveCount, limits.jobs,
            "Long calls that compute at once (one for each core)");
  AddOption(command, "--session-idle", kTime, limits.session_idle,
            "An unused session expires after this; 0 is never (24h)");
  AddOption(command, "--tape-idle", kTime, limits.tape_idle, "Likewise for a tape (1h)");
}

void AddAccessOptions(CLI::App& command, AccessOptions& access) {
  command.option_defaults()->group("Access");
  AddOption(command, "--tls-cert", kPath, access.tls_cert, "Serve TLS with this certificate chain, in PEM");
  AddOption(command, "--tls-key", kPath, access.tls_key, "Its private key");
  AddOption(command, "--tls-client-ca", kPath, access.tls_client_ca,
            "Require clients' certificates, from these authorities");
  AddOption(command, "--token-file", kPath, access.token_file,
            "Require a bearer token, from lines of USER TOKEN");
  command.add_flag("--allow-unauthenticated", access.allow_unauthenticated,
                   "Listen beyond loopback with neither");
}

void AddServeOptions(CLI::App& command, ServerOptions& options, double& grace) {
  AddOption(command, "--listen", kAddress, options.listen,
            std::string("Where to serve gRPC, or unix:PATH; port 0 is any (") + kDefaultListenAddress + ")");
  AddOption(command, "--metrics-listen", kAddress, options.metrics_listen,
            "Where to serve Prometheus metrics (nowhere)");
  AddOption(command, "--health-listen", kAddress, options.health_listen,
            "Where to serve the health check with no TLS too, for probes (nowhere)");
  AddOption(command, "--advertise", kAddress, options.advertise,
            "The address that sessions give as theirs (--listen)");
  AddDeviceOptions(command, options);
  AddLimitOptions(command, options.limits);
  command.add_flag("--no-programs", options.no_programs, "Refuse scenes of the simulator `program`");
  AddAccessOptions(command, options.access);
  command.option_defaults()->group("Running");
  AddOption(command, "--state-dir", kPath, options.state_dir, "Keep sessions in this folder across restarts");
  AddOption(command, "--save-interval", kTime, options.save_interval,
            "Save them this often; 0 is only at the end (30s)");
  AddOption(command, "--grace", kTime, grace, "What calls get to finish after SIGTERM (25s)");
  AddOption(command, "--keepalive", kTime, options.keepalive,
            "Ping clients this often, and wait as long; 0 is never (60s)");
  AddOption(command, "--log-level", kLogLevel, options.log_level,
            "info, warning, error or off, as JSON on stderr (info)");
}

// A token has no flag, since every user of the machine could read it there.
client::ConnectOptions AccessFromEnvironment() {
  return {.token = FromEnvironment("PULLBACK_TOKEN"),
          .tls_ca = FromEnvironment("PULLBACK_TLS_CA"),
          .tls_cert = FromEnvironment("PULLBACK_TLS_CERT"),
          .tls_key = FromEnvironment("PULLBACK_TLS_KEY")};
}

CLI::Option* AddTlsOptions(CLI::App& command, CLI::Option* server, client::ConnectOptions& connect) {
  command.add_flag("--tls", connect.tls, "Reach it with TLS, and trust the system's authorities")
      ->needs(server);
  AddOption(command, "--tls-ca", kPath, connect.tls_ca, "Trust these instead ($PULLBACK_TLS_CA)")
      ->needs(server);
  AddOption(command, "--tls-cert", kPath, connect.tls_cert, "This client's certificate ($PULLBACK_TLS_CERT)")
      ->needs(server);
  AddOption(command, "--tls-key", kPath, connect.tls_key, "Its private key ($PULLBACK_TLS_KEY)")
      ->needs(server);
  command
      .add_flag("--allow-plaintext-token", connect.allow_plaintext_token,
                "Send the token beyond this machine with no TLS")
      ->needs(server);
  return server;
}

CLI::Option* AddServerOption(CLI::App& command, BackendOptions& options, const std::string& help) {
  return AddTlsOptions(
      command,
      AddOption(command, "--server", kAddress, options.server, help + "; its token is $PULLBACK_TOKEN"),
      options.connect);
}

void AddSessionsOptions(CLI::App& command, SessionsOptions& options) {
  CLI::Option* exports =
      AddOption(command, "--export", kId, options.export_id, "Save this session's snapshot");
  AddOption(command, "--out", kPath, options.out, "Where (ID.snapshot)")->needs(exports);
  CLI::Option* imports = AddOption(command, "--import", kPath, options.import_path,
                                   "Make a session from a snapshot, and print its id")
                             ->excludes(exports);
  command.add_option("--delete", options.delete_ids, "Free these sessions")
      ->type_name("ID")
      ->excludes(exports, imports);
}

// Of a server's options, a call to another can ask only for the device.
void AddInProcessOptions(CLI::App& command, BackendOptions& options, CLI::Option* server) {
  for (CLI::Option* option : AddDeviceOptions(command, options.in_process)) {
    if (option->get_name() == "--device") {
      option->each([&options](const std::string& device) { options.connect.device = device; });
    } else {
      option->excludes(server);
    }
  }
}

void AddBackendOptions(CLI::App& command, BackendOptions& options) {
  CLI::Option* server = AddServerOption(command, options, "Use this server, not one in this process");
  AddInProcessOptions(command, options, server);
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

void AddSweepOptions(CLI::App& command, BackendOptions& backend, SweepOptions& options) {
  AddOption(command, "--designs", kPath, options.designs, "A CSV table, in place of the file's designs");
  AddOption(command, "--out", kFolder, options.out, "Where the results go; a second run resumes")->required();
  static constexpr Syntax<Shard> kShard = {"I/N", "I/N with I from 0 to N - 1, such as 0/4", ParseShard};
  AddOption(command, "--shard", kShard, options.shard, "Only the designs whose index is I modulo N (0/1)");
  AddOption(command, "--calls", kSmallCount, options.calls, "Calls at once to each server (1)");
  const auto keep = [&options](const std::string& name) {
    options.servers.emplace_back(absl::StripAsciiWhitespace(name));
  };
  CLI::Option* servers =
      AddHandler(command, "--server", kAddress, keep,
                 "Use every address of these names, between commas; the token is $PULLBACK_TOKEN")
          ->delimiter(',')
          ->take_all();
  AddTlsOptions(command, servers, backend.connect);
  AddOption(command, "--reconnect", kTime, options.reconnect, "Go on this long with no server (60s)")
      ->needs(servers);
  AddInProcessOptions(command, backend, servers);
}

void AddReportOptions(CLI::App& command, ReportOptions& options) {
  AddOption(command, "DIR", kFolder, options.folder, "The --out of a sweep")->type_name("")->required();
  AddOption(command, "--best", kPositiveCount, options.best, "The designs to list (5)");
  AddOption(command, "--by", kName, options.by, "Rank by this column, such as outputs.x[0][0][1] (loss)");
  command.add_flag("--highest", options.highest, "The best has the highest value, not the lowest");
  AddOption(command, "--csv", kPath, options.csv, "Write all results as a table");
  AddOption(command, "--jsonl", kPath, options.jsonl, "Write all results' lines, in order");
  AddOption(command, "--best-inputs", kPath, options.best_inputs,
            "Write the best optimised design, for --inputs");
}

void AddJobOptions(CLI::App& command, JobOptions& options) {
  AddOption(command, "--designs", kPath, options.designs, "A CSV table, in place of the file's designs");
  AddOption(command, "--shards", kPositiveCount, options.shards, "The Job's indexes")->required();
  AddOption(command, "--parallelism", kPositiveCount, options.parallelism, "The most pods at once (all)");
  AddOption(command, "--retries", kCount, options.retries, "For each shard (4)");
  AddOption(command, "--name", kName, options.name,
            "Of the Job and its folder (FILE's stem and a fingerprint)");
  AddOption(command, "--image", kName, options.image, "The container image (pullback:" PULLBACK_VERSION ")");
  AddOption(command, "--claim", kName, options.claim, "The claim of the shared volume (pullback-results)");
  AddOption(command, "--files", kFolder, options.files,
            "The sweep's files are in this folder of that volume");
  AddOption(command, "--threads", kSmallCount, options.threads, "A pod's cores (1)");
  AddOption(command, "--memory", kPodMemory, options.memory, "A pod's memory (2GiB)");
  AddOption(command, "--instruction-set", kInstructionSet, options.instruction_set,
            "A pod's: avx512, avx2 or baseline (the widest that its node has)");
  command.add_flag("--gpu", options.gpu, "Give each pod a GPU");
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
  BackendOptions backend{.connect = AccessFromEnvironment()};
  SceneOptions scene;
  SaveOptions saves;

  ServerOptions serve_options{.listen = kDefaultListenAddress, .log_level = LogLevel::kInfo};
  double grace = 25;  // Kubernetes waits for 30 seconds.
  CLI::App& serve = *app.add_subcommand("serve", "Run a server until SIGINT or SIGTERM");
  AddServeOptions(serve, serve_options, grace);
  serve.callback([&] { outcome = RunServe(serve_options, grace); });

  std::optional<std::string> simulator;
  CLI::App& simulators = *app.add_subcommand("simulators", "List the simulators, or describe one");
  AddOption(simulators, "NAME", kName, simulator, "The simulator to describe")->type_name("");
  bool as_source = false;
  simulators
      .add_flag("--source", as_source, "Print its program, a copy of which runs as the simulator `program`")
      ->needs("NAME");
  AddBackendOptions(simulators, backend);
  simulators.callback([&] { outcome = RunSimulators(backend, simulator, as_source); });

  CLI::App& check_file =
      *app.add_subcommand("check", "Check a program or a scene, and print its inputs and outputs");
  AddOption(check_file, "FILE", kPath, scene.file, "A program (.py), or a scene in JSON or YAML")
      ->type_name("")
      ->required();
  AddBackendOptions(check_file, backend);
  check_file.callback([&] { outcome = RunCheck(backend, scene); });

  CLI::App& schema = *app.add_subcommand("schema", "Print the JSON Schema of scene files, for an editor");
  AddBackendOptions(schema, backend);
  schema.callback([&] { outcome = RunSchema(backend); });

  SessionsOptions sessions_options;
  CLI::App& sessions =
      *app.add_subcommand("sessions", "List, export, import or delete your sessions on a server");
  AddServerOption(sessions, backend, "The server")->required();
  AddSessionsOptions(sessions, sessions_options);
  sessions.callback([&] { outcome = RunSessions(backend, sessions_options); });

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
  AddOption(optimize, "--reconnect", kTime, optimize_options.reconnect,
            "Wait this long for a lost server, and go on (60s)");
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

  SweepOptions sweep_options;
  CLI::App& sweep = *app.add_subcommand("sweep", "Evaluate or optimise many designs of a scene");
  AddSceneOptions(sweep, scene);
  AddSweepOptions(sweep, backend, sweep_options);
  sweep.callback([&] { outcome = RunSweep(backend, scene, sweep_options); });

  ReportOptions report_options;
  CLI::App& report =
      *app.add_subcommand("report", "Merge a sweep's shards, and list the best and the missing designs");
  AddReportOptions(report, report_options);
  report.callback([&] { outcome = RunReport(report_options); });

  JobOptions job_options;
  CLI::App& job = *app.add_subcommand("job", "Print a sweep as a Kubernetes Job");
  AddSceneOptions(job, scene);
  AddJobOptions(job, job_options);
  job.callback([&] { outcome = RunJob(scene, job_options); });

  // A server starts this for each function of a program. The empty group keeps it out of the help.
  app.add_subcommand(kCompileCommand)->group("")->callback([&] {
    const absl::StatusOr<std::string> object = CompileBitcode({std::istreambuf_iterator(std::cin), {}});
    const absl::Status status = object.ok() ? Print(*object) : object.status();
    outcome = status.ok() ? Outcome(EXIT_SUCCESS) : status;
  });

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
  // Any further arena would keep up to that much for good, since malloc_trim shrinks only the first.
  mallopt(M_ARENA_MAX, 1);
  // A closed pipe, or a cap on a file's size, is then a failed write, which is reported like any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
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
