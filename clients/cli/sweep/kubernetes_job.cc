// The subcommand `job`, which prints a sweep as a Kubernetes Job.

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "clients/cli/files.h"
#include "clients/cli/json.h"
#include "clients/cli/sweep/setup.h"
#include "core/base/errors.h"

namespace pullback::cli {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxConfigMapBytes = 1'000'000;
constexpr size_t kMaxClaimLength = 253;
constexpr size_t kMaxNameLength = 52;  // A pod's host name adds its index, and has at most 63 characters.
constexpr int kMaxShards = 100'000;    // Beyond it Kubernetes wants a limit on failed indexes.

constexpr char kConfigMap[] = R"(apiVersion: v1
kind: ConfigMap
metadata:
  name: @NAME@
  labels: {app.kubernetes.io/name: pullback, app.kubernetes.io/component: sweep}
immutable: true
binaryData:
@DATA@---
)";

constexpr char kJob[] = R"(apiVersion: batch/v1
kind: Job
metadata:
  name: @NAME@
  labels: {app.kubernetes.io/name: pullback, app.kubernetes.io/component: sweep}
spec:
  completionMode: Indexed
  completions: @SHARDS@
  parallelism: @PARALLELISM@
  backoffLimitPerIndex: @RETRIES@
  podReplacementPolicy: Failed  # Only one pod at a time may write a shard.
  podFailurePolicy:
    rules:
      - action: Ignore  # An eviction is no fault of the shard's.
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
  template:
    metadata:
      labels: {app.kubernetes.io/name: pullback, app.kubernetes.io/component: sweep}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}@TOLERATIONS@
      containers:
        - name: sweep
          image: @IMAGE@
          command: [pullback]
          args:@ARGUMENTS@
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: "@THREADS@", memory: "@MEMORY@"}
            limits: {memory: "@MEMORY@"@GPU@}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: results, mountPath: /results}
            - {name: scratch, mountPath: /tmp}@MOUNT@
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: @CLAIM@}
        - name: scratch
          emptyDir: {}@VOLUME@
)";

fs::path Whole(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

// The files that a sweep reads, which keep their places among each other in a pod.
struct Luggage {
  std::set<fs::path> files;
  fs::path root;  // The folder that holds them all.

  std::string PlaceOf(const fs::path& file) const { return Whole(file).lexically_relative(root); }
};

absl::StatusOr<Luggage> LuggageOf(const SweepSetup& setup, const SceneOptions& scene) {
  Luggage luggage{{Whole(scene.file)}, Whole(scene.file).parent_path()};
  for (const auto& [name, path] : setup.job.file.files) {
    if (fs::path(name).is_absolute())
      return absl::InvalidArgumentError(absl::StrCat(
          scene.file, " names ", name, ", which no pod has; give its path from the scene's folder"));
    luggage.files.insert(Whole(path));
  }
  if (!setup.table.empty()) luggage.files.insert(Whole(setup.table));
  if (scene.inputs) luggage.files.insert(Whole(*scene.inputs));
  for (const fs::path& file : luggage.files) {
    if (std::error_code error; !fs::is_regular_file(file, error))
      return absl::InvalidArgumentError(file.string() + " must be a regular file, to go with a Job");
    while (*file.lexically_relative(luggage.root).begin() == "..") luggage.root = luggage.root.parent_path();
  }
  return luggage;
}

struct Packed {
  std::string data;
  std::string items;
};

absl::StatusOr<Packed> Pack(const Luggage& luggage) {
  Packed packed;
  size_t bytes = 0;
  int count = 0;
  for (const fs::path& file : luggage.files) {
    bytes += fs::file_size(file);
    if (bytes > kMaxConfigMapBytes) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the sweep's files pass the megabyte that a ConfigMap holds; copy them from ",
          luggage.root.string(), " to a folder on the volume, and name that folder with --files"));
    }
    ASSIGN_OR_RETURN(const std::string contents, ReadFile(file, kMaxConfigMapBytes));
    const std::string key = absl::StrCat("file-", count++);
    absl::StrAppend(&packed.data, "  ", key, ": \"", absl::Base64Escape(contents), "\"\n");
    absl::StrAppend(&packed.items, "\n              - {key: ", key,
                    ", path: ", JsonString(luggage.PlaceOf(file)), "}");
  }
  return packed;
}

bool IsLetterOrDigit(char c) { return absl::ascii_islower(c) || absl::ascii_isdigit(c); }

absl::Status CheckName(const char* flag, const std::string& name, size_t most, std::string_view marks) {
  const auto is_allowed = [&](char c) {
    return IsLetterOrDigit(c) || marks.find(c) != std::string_view::npos;
  };
  if (name.size() <= most && IsLetterOrDigit(name.front()) && IsLetterOrDigit(name.back()) &&
      std::ranges::all_of(name, is_allowed))
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      flag, " must have at most ", most, " small letters, digits and inner hyphens, not `", name, "`"));
}

// So that another sweep gets another Job and folder, and the same one resumes.
std::string DefaultName(const std::string& file, const Manifest& manifest) {
  constexpr size_t kDigits = 8;
  std::string name;
  for (const char c :
       absl::AsciiStrToLower(fs::path(file).stem().string()).substr(0, kMaxNameLength - kDigits - 1) + "-") {
    if (IsLetterOrDigit(c) || (!name.empty() && name.back() != '-')) name += IsLetterOrDigit(c) ? c : '-';
  }
  return name + manifest.fingerprint.substr(0, kDigits);
}

std::string ArgumentsOf(const SweepSetup& setup, const SceneOptions& scene, const JobOptions& options,
                        const Luggage& luggage, const std::string& name) {
  const std::string folder = options.files ? "/results/" + *options.files + "/" : "/sweep/";
  // Kubernetes expands $(NAME), and reads $$ as $.
  const auto place = [&](const std::string& file) {
    return absl::StrReplaceAll(folder + luggage.PlaceOf(file), {{"$", "$$"}});
  };
  std::vector<std::string> words = {"sweep", place(scene.file)};
  if (!setup.table.empty()) words.push_back("--designs=" + place(setup.table));
  if (scene.inputs) words.push_back("--inputs=" + place(*scene.inputs));
  words.insert(words.end(),
               {"--out=/results/" + name, "--program-cache=/results/.programs",
                absl::StrCat("--shard=$(JOB_COMPLETION_INDEX)/", options.shards),
                options.gpu ? "--device=cuda" : "--device=cpu", absl::StrCat("--threads=", options.threads)});
  if (options.instruction_set) words.push_back("--instruction-set=" + *options.instruction_set);
  std::string yaml;
  for (const std::string& word : words) yaml += "\n            - " + JsonString(word);
  return yaml;
}

}  // namespace

Outcome RunJob(const SceneOptions& scene, const JobOptions& options) {
  ASSIGN_OR_RETURN(const SweepSetup setup,
                   SetUpSweep({.device = "cpu", .threads = 1}, scene, options.designs));
  if (options.shards > std::min<int64_t>(setup.designs.count, kMaxShards)) {
    return absl::InvalidArgumentError(absl::StrCat("--shards is ", options.shards, ", but must be at most ",
                                                   kMaxShards, " and at most the ", setup.designs.count,
                                                   " designs"));
  }
  const std::string name = options.name.value_or(DefaultName(scene.file, setup.manifest));
  RETURN_IF_ERROR(CheckName("--name", name, kMaxNameLength, "-"));
  RETURN_IF_ERROR(CheckName("--claim", options.claim, kMaxClaimLength, "-."));
  ASSIGN_OR_RETURN(const Luggage luggage, LuggageOf(setup, scene));
  ASSIGN_OR_RETURN(const Packed packed, options.files ? Packed{} : Pack(luggage));
  RETURN_IF_ERROR(Print(absl::StrReplaceAll(
      absl::StrCat(options.files ? "" : kConfigMap, kJob),
      {{"@NAME@", JsonString(name)},
       {"@DATA@", packed.data},
       {"@SHARDS@", absl::StrCat(options.shards)},
       {"@PARALLELISM@", absl::StrCat(options.parallelism.value_or(options.shards))},
       {"@RETRIES@", absl::StrCat(options.retries)},
       {"@IMAGE@", JsonString(options.image.value_or(options.gpu ? "pullback:" PULLBACK_VERSION "-cuda"
                                                                 : "pullback:" PULLBACK_VERSION))},
       {"@ARGUMENTS@", ArgumentsOf(setup, scene, options, luggage, name)},
       {"@THREADS@", absl::StrCat(options.threads)},
       {"@MEMORY@", absl::StrCat((options.memory + (1 << 20) - 1) >> 20, "Mi")},
       {"@GPU@", options.gpu ? ", nvidia.com/gpu: 1" : ""},
       {"@TOLERATIONS@",
        options.gpu ? "\n      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]"
                    : ""},
       {"@CLAIM@", JsonString(options.claim)},
       {"@MOUNT@", options.files ? "" : "\n            - {name: sweep, mountPath: /sweep, readOnly: true}"},
       {"@VOLUME@", options.files ? ""
                                  : "\n        - name: sweep\n          configMap:\n            name: " +
                                        JsonString(name) + "\n            items:" + packed.items}})));
  PrintToStderr(absl::StrCat("pullback: the Job ", name, " will leave ", setup.designs.count,
                             " designs in the folder ", name, " of the claim ", options.claim, "\n"));
  return EXIT_SUCCESS;
}

}  // namespace pullback::cli
