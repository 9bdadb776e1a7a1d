// The subcommand `job`, which prints a sweep as a Kubernetes Job.

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "clients/cli/formats/files.h"
#include "clients/cli/sweep/setup.h"
#include "core/base/errors.h"
#include "yaml-cpp/yaml.h"

namespace pullback::cli {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxConfigMapBytes = 1'000'000;
constexpr size_t kMaxClaimLength = 253;
constexpr size_t kMaxNameLength = 52;  // A pod's host name adds its index, and has at most 63 characters.
constexpr int kMaxShards = 100'000;    // Beyond it Kubernetes wants a limit on failed indexes.

constexpr char kLabels[] = "{app.kubernetes.io/name: pullback, app.kubernetes.io/component: sweep}";

// What every sweep's Job has.
constexpr char kJob[] = R"(
apiVersion: batch/v1
kind: Job
metadata:
spec:
  completionMode: Indexed
  podReplacementPolicy: Failed  # Only one pod at a time may write a shard.
  podFailurePolicy:
    rules:
      - action: Ignore  # An eviction is no fault of the shard's.
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
  template:
    metadata:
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
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sweep
          command: [pullback]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: results, mountPath: /results}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: results
        - name: scratch
          emptyDir: {}
)";

// It has the tag that yaml-cpp gives to what was in quotes.
YAML::Node Text(const std::string& text) {
  YAML::Node node(text);
  node.SetTag("!");
  return node;
}

// yaml-cpp's own writer would leave a text such as 123 or true with no quotes.
void Emit(const YAML::Node& node, YAML::Emitter& out) {
  if (node.IsScalar()) {
    out << (node.Tag() == "!" ? YAML::DoubleQuoted : YAML::Auto) << node.Scalar();
  } else if (node.IsSequence()) {
    out << YAML::BeginSeq;
    for (const YAML::Node& item : node) Emit(item, out);
    out << YAML::EndSeq;
  } else {
    out << YAML::BeginMap;
    for (const auto& entry : node)
      Emit(entry.second, out << YAML::Key << entry.first.Scalar() << YAML::Value);
    out << YAML::EndMap;
  }
}

YAML::Node Named(const std::string& manifest, const std::string& name) {
  YAML::Node object = YAML::Load(manifest);
  object["metadata"]["name"] = Text(name);
  object["metadata"]["labels"] = YAML::Load(kLabels);
  return object;
}

fs::path Whole(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

// The files that a sweep reads, which keep their places among each other in a pod.
struct Luggage {
  // The path that opens each, by its path with no `..`. They differ where `..` follows a symbolic link.
  std::map<fs::path, fs::path> files;
  fs::path root;  // The folder that holds them all.

  void Add(const fs::path& file) { files.emplace(Whole(file), file); }
  std::string PlaceOf(const fs::path& file) const { return Whole(file).lexically_relative(root); }
};

absl::StatusOr<Luggage> LuggageOf(const SweepSetup& setup, const SceneOptions& scene) {
  Luggage luggage{.root = Whole(scene.file).parent_path()};
  luggage.Add(scene.file);
  for (const auto& [name, path] : setup.job.file.files) {
    if (fs::path(name).is_absolute())
      return absl::InvalidArgumentError(absl::StrCat(
          scene.file, " names ", name, ", which no pod has; give its path from the scene's folder"));
    luggage.Add(path);
  }
  if (!setup.table.empty()) luggage.Add(setup.table);
  if (scene.inputs) luggage.Add(*scene.inputs);
  for (const auto& [whole, file] : luggage.files) {
    if (std::error_code error; !fs::is_regular_file(file, error))
      return absl::InvalidArgumentError(file.string() + " must be a regular file, to go with a Job");
    while (*whole.lexically_relative(luggage.root).begin() == "..") luggage.root = luggage.root.parent_path();
  }
  return luggage;
}

// Returns a ConfigMap of the files, and mounts it in `pod`.
absl::StatusOr<YAML::Node> Pack(const Luggage& luggage, const std::string& name, YAML::Node& pod) {
  YAML::Node map = Named("{apiVersion: v1, kind: ConfigMap, metadata: , immutable: true}", name);
  YAML::Node volume = YAML::Load("{name: sweep}");
  volume["configMap"]["name"] = Text(name);
  size_t bytes = 0;
  int count = 0;
  for (const auto& [whole, file] : luggage.files) {
    bytes += fs::file_size(file);
    if (bytes > kMaxConfigMapBytes) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the sweep's files pass the megabyte that a ConfigMap holds; copy them from ",
          luggage.root.string(), " to a folder on the volume, and name that folder with --files"));
    }
    ASSIGN_OR_RETURN(const std::string contents, ReadFile(file, kMaxConfigMapBytes));
    const std::string key = absl::StrCat("file-", count++);
    map["binaryData"][key] = Text(absl::Base64Escape(contents));
    YAML::Node item;
    item["key"] = key;
    item["path"] = Text(luggage.PlaceOf(file));
    volume["configMap"]["items"].push_back(item);
  }
  pod["volumes"].push_back(volume);
  pod["containers"][0]["volumeMounts"].push_back(
      YAML::Load("{name: sweep, mountPath: /sweep, readOnly: true}"));
  return map;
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

YAML::Node ArgumentsOf(const SweepSetup& setup, const SceneOptions& scene, const JobOptions& options,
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
  YAML::Node list;
  for (const std::string& word : words) list.push_back(Text(word));
  return list;
}

YAML::Node JobOf(const JobOptions& options, const std::string& name, const YAML::Node& arguments) {
  YAML::Node job = Named(kJob, name);
  YAML::Node spec = job["spec"];
  spec["completions"] = options.shards;
  spec["parallelism"] = options.parallelism.value_or(options.shards);
  spec["backoffLimitPerIndex"] = options.retries;
  spec["template"]["metadata"]["labels"] = YAML::Load(kLabels);
  YAML::Node pod = spec["template"]["spec"];
  pod["volumes"][0]["persistentVolumeClaim"]["claimName"] = Text(options.claim);
  YAML::Node container = pod["containers"][0];
  container["image"] =
      Text(options.image.value_or(absl::StrCat("pullback:" PULLBACK_VERSION, options.gpu ? "-cuda" : "")));
  container["args"] = arguments;
  YAML::Node resources = container["resources"];
  resources["requests"]["cpu"] = Text(absl::StrCat(options.threads));
  for (const char* bound : {"requests", "limits"})
    resources[bound]["memory"] = Text(absl::StrCat((options.memory + (1 << 20) - 1) >> 20, "Mi"));
  if (options.gpu) {
    resources["limits"]["nvidia.com/gpu"] = 1;
    pod["tolerations"] = YAML::Load("[{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]");
  }
  return job;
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
  YAML::Node job = JobOf(options, name, ArgumentsOf(setup, scene, options, luggage, name));
  YAML::Emitter out;
  if (!options.files) {
    YAML::Node pod = job["spec"]["template"]["spec"];
    ASSIGN_OR_RETURN(const YAML::Node files, Pack(luggage, name, pod));
    Emit(files, out);
  }
  Emit(job, out);
  RETURN_IF_ERROR(Print(absl::StrCat(out.c_str(), "\n")));
  PrintToStderr(absl::StrCat("pullback: the Job ", name, " will leave ", setup.designs.count,
                             " designs in the folder ", name, " of the claim ", options.claim, "\n"));
  return EXIT_SUCCESS;
}

}  // namespace pullback::cli
