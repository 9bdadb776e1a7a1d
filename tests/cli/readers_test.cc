// The command line's readers and writers, with no server. Files and terminals are left to the pytest files.

#include <cmath>
#include <limits>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "clients/cli/formats/json.h"
#include "clients/cli/formats/number_lists.h"
#include "clients/cli/formats/quantities.h"
#include "clients/cli/formats/saved_inputs.h"
#include "clients/cli/formats/scene_file.h"
#include "clients/cli/terminal/progress_bar.h"
#include "clients/cli/terminal/table.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "proto/attachment.h"
#include "reader/arrays/npy.h"
#include "reader/numbers.h"

namespace pullback::cli {
namespace {

using client::Array;
using std::string_literals::operator""s;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Refusal {
  std::string text;
  std::string message;  // A part of it.
};

void ExpectRefused(const absl::Status& status, const Refusal& refusal) {
  EXPECT_TRUE(absl::StrContains(status.message(), refusal.message))
      << refusal.text.substr(0, 200) << "\ngave: " << status << "\nnot: " << refusal.message;
}

SceneFile Scene(const std::string& text) {
  const absl::StatusOr<SceneFile> file = ParseScene(text, "s.yaml");
  EXPECT_TRUE(file.ok()) << file.status();
  return file.value_or(SceneFile());
}

client::Arrays Inputs(const std::string& text) {
  return client::FromTensors(Scene(text).request.scene().inputs()).value();
}

// Compares messages, with the tensors of `expected` written as `values`.
template <class Message>
void ExpectMessage(Message actual, const std::string& expected) {
  ForEachTensor(actual, [](v1::Tensor& tensor) {
    if (tensor.data().empty()) return;
    const Array array = client::FromTensor(tensor).value();
    tensor.clear_data();
    tensor.clear_dtype();
    tensor.mutable_values()->Add(array.values.begin(), array.values.end());
  });
  Message wanted;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(expected, &wanted));
  EXPECT_EQ(actual.DebugString(), wanted.DebugString());
}

TEST(Numbers, AreParsedExactly) {
  EXPECT_EQ(reader::ParseNumber("1e-3"), 0.001);
  EXPECT_EQ(reader::ParseNumber("+.5"), 0.5);
  EXPECT_EQ(reader::ParseNumber("-2.E+2"), -200);
  EXPECT_EQ(reader::ParseNumber("0.30000000000000004"), 0.1 + 0.2);
  EXPECT_EQ(reader::ParseNumber("5e-324"), std::numeric_limits<double>::denorm_min());
  EXPECT_EQ(reader::ParseNumber("-.inf"), -kInfinity);
  EXPECT_TRUE(std::signbit(reader::ParseNumber("-0.0").value()));
  for (const char* text :
       {"", "-", ".", "--1", "1e", "1e999", "1 2", "1,5", "1_000", "0x10", "010", "nan", "inf"}) {
    EXPECT_EQ(reader::ParseNumber(text), std::nullopt) << text;
  }
}

TEST(Numbers, WholeOnesAreNeverRounded) {
  EXPECT_EQ(reader::ParseInteger("9007199254740993"), 9007199254740993);
  EXPECT_EQ(reader::ParseInteger("-1e2"), -100);
  EXPECT_EQ(reader::ParseUnsigned("18446744073709551615"), UINT64_MAX);
  for (const char* text : {"1.5", "9223372036854775808", "9007199254740993.0", ".inf"}) {
    EXPECT_EQ(reader::ParseInteger(text), std::nullopt) << text;
  }
  EXPECT_EQ(reader::ParseUnsigned("-1"), std::nullopt);
}

TEST(Numbers, BytesTakeBinaryUnits) {
  EXPECT_EQ(ParseBytes("4096"), 4096);
  EXPECT_EQ(ParseBytes("2KiB"), 2048);
  EXPECT_EQ(ParseBytes("256MiB"), 256 << 20);
  EXPECT_EQ(ParseBytes("1.5 GiB"), int64_t{3} << 29);
  for (const char* text : {"", "MiB", "-1", "-1KiB", "1.5", "1MB", "1e30GiB"}) {
    EXPECT_EQ(ParseBytes(text), std::nullopt) << text;
  }
}

TEST(SceneFile, ReadsEveryKey) {
  const SceneFile file = Scene(R"(
simulator: toy
settings: {steps: 4, dt: 1e-3, walls: sticky, sensors: true, name: "7"}
model: {state: [y, n], flow: {y: -g}}
inputs:
  mass: 2
  v: [[1, 0], [0, 1]]
  w: {shape: [4, 4], normal: {mean: 1, std: 0.01, seed: 18446744073709551615}}
  mu: {shape: [2], uniform: {low: 5, high: 10, seed: 2}}
  plain: {shape: [], normal: {}}
batch: {friction: [0.25, 0.5]}
boxes:
  - {corner: [0.1, 0.2], size: [0.3, 0.4], spacing: 0.01}
  - {corner: [0, 0], size: [1, 1], count: [13, 26], inputs: {actuator: 0}}
outputs: [v, {name: x, elements: [0, 7], mean: true, label: centre}]
frames: [0, 4]
cotangents: {centre: [1, 0]}
wrt: [mass, v]
by_member: true
objective:
  - {kind: linear, output: x, mean: true, frames: all, weight: [-1, 0]}
  - {kind: squared_distance, input: v, elements: [1], target: 3}
  - {kind: linear, output: v, frames: {every: 2}}
  - {kind: expression, expression: "x[0][0]^2", frames: [1], weight: 2}
  - expression: -v[0][1]
  - mass[0]
optimizer:
  method: lbfgs
  variables: [w, {input: v, elements: [0], lower: [-1, -.inf], upper: 1}]
  iterations: 0
  learning_rate: 0.5
  clip_norm: 2
  tolerance: 1e-9
  beta1: 0
  beta2: 0.75
)");
  ExpectMessage(file.request, R"(
    scene {
      simulator: "toy"
      settings {
        fields { key: "steps" value { number_value: 4 } }
        fields { key: "dt" value { number_value: 0.001 } }
        fields { key: "walls" value { string_value: "sticky" } }
        fields { key: "sensors" value { bool_value: true } }
        fields { key: "name" value { string_value: "7" } }
      }
      model {
        fields { key: "state" value { list_value { values { string_value: "y" } values { string_value: "n" } } } }
        fields { key: "flow" value { struct_value { fields { key: "y" value { string_value: "-g" } } } } }
      }
      inputs { key: "mass" value { values: 2 } }
      inputs { key: "v" value { shape: [2, 2] values: [1, 0, 0, 1] } }
      inputs { key: "w" value { shape: [4, 4] normal { mean: 1 std: 0.01 seed: 18446744073709551615 } } }
      inputs { key: "mu" value { shape: 2 uniform { low: 5 high: 10 seed: 2 } } }
      inputs { key: "plain" value { normal {} } }
      batch { key: "friction" value { shape: 2 values: [0.25, 0.5] } }
      boxes { corner: [0.1, 0.2] size: [0.3, 0.4] spacing: 0.01 }
      boxes { corner: [0, 0] size: [1, 1] count: [13, 26] inputs { key: "actuator" value { values: 0 } } }
    }
    selection {
      outputs { name: "v" }
      outputs { name: "x" elements: [0, 7] mean: true label: "centre" }
      frames: [0, 4]
    }
    cotangents { key: "centre" value { shape: 2 values: [1, 0] } }
    wrt: ["mass", "v"]
    by_member: true
    objective { kind: TERM_KIND_LINEAR output: "x" mean: true every: 1 weight { shape: 2 values: [-1, 0] } }
    objective { kind: TERM_KIND_SQUARED_DISTANCE input: "v" elements: 1 target { values: 3 } }
    objective { kind: TERM_KIND_LINEAR output: "v" every: 2 }
    objective { kind: TERM_KIND_EXPRESSION expression: "x[0][0]^2" frames: 1 weight { values: 2 } }
    objective { kind: TERM_KIND_EXPRESSION expression: "-v[0][1]" }
    objective { kind: TERM_KIND_EXPRESSION expression: "mass[0]" })");
  ExpectMessage(file.optimizer.value(), R"(
    method: METHOD_LBFGS
    variables { input: "w" }
    variables { input: "v" elements: 0 lower { shape: 2 values: [-1, -inf] } upper { values: 1 } }
    iterations: 0 learning_rate: 0.5 clip_norm: 2 tolerance: 1e-9 beta1: 0 beta2: 0.75)");
  EXPECT_EQ(file.locations.at("inputs.v"), "s.yaml:7");
  EXPECT_EQ(file.locations.at("boxes[1]"), "s.yaml:14");
}

TEST(SceneFile, ReadsFilesAsEditorsSaveThem) {
  const std::string yaml = "simulator: toy\ninputs:\n  v: [1, 1e-3]\n";
  std::string utf16 = "\xFF\xFE";
  for (const char c : yaml) utf16 += {c, '\0'};
  const std::string windows_json =
      "\xEF\xBB\xBF{\r\n\t\"simulator\":\t\"toy\",\r\n\t\"inputs\": {\r\n\t\t\"v\": "
      "[\r\n\t\t\t1\t,\r\n\t\t\t1E-3\r\n\t\t]\r\n\t}\r\n}\r\n";
  const std::string texts[] = {
      yaml,
      utf16,
      "---\n" + yaml + "...\n",
      "# Latin-1: \xE9\rsimulator: toy\t\rinputs:\r  v:\r  - 1\t# a tab\r  - 1e-3",
      R"({"simulator":"toy","inputs":{"v":[1,1e-3]}})",
      windows_json,
  };
  for (const std::string& text : texts) {
    EXPECT_EQ(Scene(text).request.scene().simulator(), "toy") << text;
    EXPECT_EQ(Inputs(text), (client::Arrays{{"v", {{2}, {1, 0.001}}}})) << text;
  }
}

TEST(SceneFile, ReadsTheEscapesOfJson) {
  EXPECT_EQ(Scene(R"({"simulator": "\u03bc \ud835\udc65 \\ud835\\udc65"})").request.scene().simulator(),
            "\u03BC \U0001D465 \\ud835\\udc65");
}

TEST(SceneFile, FollowsAliasesAndMerges) {
  const client::Arrays inputs = Inputs(R"(
simulator: toy
batch: &shared {a: &row [1, 2], b: 3}
inputs: {b: [*row, *row], <<: *shared}
)");
  EXPECT_EQ(inputs, (client::Arrays{{"a", {{2}, {1, 2}}}, {"b", {{2, 2}, {1, 2, 1, 2}}}}));
}

TEST(SceneFile, KeepsTheShapeOfEmptyLists) {
  EXPECT_EQ(Inputs("simulator: toy\ninputs: {a: [[], []]}").at("a"), (Array{{2, 0}, {}}));
}

TEST(SceneFile, NamesTheLineTheFieldAndTheRule) {
  const Refusal refusals[] = {
      {"Setings: {}", R"(s.yaml:2: the file: "Setings" is no known key; the nearest is "settings")"},
      {"optimizer: {variables: [v], learningrate: 1}",
       R"(optimizer: "learningrate" is no known key; the nearest is "learning_rate")"},
      {"simulator: other", "s.yaml:2: simulator: is given twice"},
      {"inputs:\n  a: 1\n  \"a\": 2", "s.yaml:4: inputs.a: is given twice"},
      {"inputs: [1]", "inputs: must be a map of keys and values, not a list of 1"},
      {"inputs: {[1]: 2}", "inputs: has a key that is a list of 1, not a name"},
      {"inputs:\n  x:\n  - [1, 2]\n  - [3]", "s.yaml:5: inputs.x[1]: must be a list of 2"},
      {"inputs: {x: [1, [2]]}", "inputs.x[1]: must be a number like the first item (the lists are ragged)"},
      {"inputs: {x: [[], 1]}", "inputs.x[1]: must be a list of 0"},
      {"inputs: {x: [1, two]}", "inputs.x[1]: must be a number such as 2, -0.5 or 1e-3, not `two`"},
      {"inputs: {x: [1,,2]}", "inputs.x[1]: must be a number"},
      {"inputs: {x: [1,000]}", "inputs.x[1]: must be a number"},
      {"inputs: {x: true}", "inputs.x: must be a number"},
      {"inputs: {x: .nan}", "inputs.x: must be a number"},
      {"inputs: {x: '1'}", "not the quoted text \"1\""},
      {"inputs:\n  x:\n\n  y: 1", "s.yaml:3: inputs.x: must be a number such as 2, -0.5 or 1e-3, not empty"},
      {"inputs: {x: {normal: {}}}", "s.yaml:2: inputs.x.shape is required"},
      {"inputs: {x: {shape: [1], normal: {}, uniform: {}}}", "needs either `normal` or `uniform`, not both"},
      {"inputs: {x: {shape: [1.5], normal: {}}}", "inputs.x.shape[0]: must be a whole number from 0 up"},
      {"inputs: {x: {shape: [1], normal: {seed: -1}}}", "inputs.x.normal.seed: must be a whole number"},
      {"inputs: {x: {file: x.npy, shape: [1]}}", "inputs.x.shape: does not go with a file"},
      {"inputs: {x: {path: x.npy}}", "inputs.x.path: is a random path; give a file's name as `file`"},
      {"inputs: {x: {file: missing.npy}}", "inputs.x.file: cannot read missing.npy: No such file"},
      {"settings: {dt: 0,5}", "settings.5: has no value"},
      {"boxes: [{corner: [0], size: [1]}]", "boxes[0]: needs either `spacing` or `count`"},
      {"boxes: [{corner: [0], size: [1], count: [2.5]}]", "boxes[0].count[0]: must be a whole number"},
      {"boxes: [{corner: [0], size: [1], count: [2]}]\ninputs: {x: 1}", "s.yaml:2: boxes: take the place of"},
      {"frames: last", "frames: must be a list of steps, `all` or {every: N}, not `last`"},
      {"frames: []", "frames: must not be an empty list"},
      {"frames: {every: 0}", "frames.every: must be a whole number from 1 up, not `0`"},
      {"outputs: [{name: x, elements: []}]", "outputs[0].elements: must not be an empty list"},
      {"wrt: x", "wrt: must be a list, not `x`"},
      {"by_member: 1", "by_member: must be true or false"},
      {"objective: [{kind: square, output: x}]",
       "objective[0].kind: must be one of linear, squared_distance"},
      {"objective: [{kind: linear}]", "objective[0]: needs either `output` or `input`"},
      {"objective: [{kind: expression}]", "objective[0].expression is required"},
      {"objective: [{expression: [a]}]", "objective[0].expression: must be an expression"},
      {"objective: [{expression: a, mean: false}]", "objective[0].mean: does not go with an expression"},
      {"objective: [{kind: linear, expression: a}]", "objective[0].expression: goes only with"},
      {"objective: [3]", "objective[0]: must be an expression, or a map"},
      {"optimizer: {variables: []}", "optimizer.variables: must not be an empty list"},
  };
  for (const Refusal& refusal : refusals) {
    ExpectRefused(ParseScene("simulator: toy\n" + refusal.text, "s.yaml").status(), refusal);
  }
}

TEST(SceneFile, RefusesBrokenAndRunawayDocuments) {
  std::string doubling = "a0: &a0 [1, 1]\n";
  std::string deepening = doubling;
  for (int i = 1; i < 40; ++i) {
    const std::string alias = absl::StrCat("*a", i - 1);
    absl::StrAppend(&doubling, "a", i, ": &a", i, " [", alias, ", ", alias, ", ", alias, "]\n");
    absl::StrAppend(&deepening, "a", i, ": &a", i, " [", alias, "]\n");
  }
  const Refusal refusals[] = {
      {"", "s.yaml:1: the file is empty"},
      {"# only a comment\n", "the file is empty"},
      {"[1]", "s.yaml:1: the file must be a map of keys and values"},
      {"inputs: {}", "s.yaml:1: simulator is required"},
      {"simulator: a\n---\nsimulator: b", "s.yaml:2: a second document starts here"},
      {"{\"simulator\": \"a\"}\n{\"simulator\": \"b\"}", "s.yaml:2: a second document starts here"},
      {",", "s.yaml:1: "},
      {"simulator: a\nwrt: [x\n", "s.yaml:2: not valid JSON or YAML: a list lacks a comma or its closing ]"},
      {"simulator: \"a\nwrt: [x]\n", "a quote is never closed"},
      {"simulator: a\ninputs:\n\tx: 1\n", "s.yaml:3: "},
      {"simulator: a\n\x04wrt: [x]", "s.yaml:2: there is a control character"},
      {"simulator: a\0"s, "there is a control character"},
      {"simulator: caf\xE9", "the text is not UTF-8"},
      {"simulator: !!binary YQ==", "tags such as"},
      {"simulator: a\n// saved\nwrt: [x]",
       "s.yaml:2: not valid JSON or YAML: a comment in YAML must start with #"},
      {"```yaml\nsimulator: a\n```", "remove the Markdown fence"},
      {"simulator:\u00A0a\nwrt: [x]", "s.yaml:1: not valid JSON or YAML: the space after a colon"},
      {"simulator: *nowhere", "not valid JSON or YAML"},
      {"inputs: &a {x: [*a]}", "an alias refers to a value that holds it"},
      {"inputs: " + std::string(5000, '[') + std::string(5000, ']'), "nested more than 24 deep"},
      {"inputs: " + std::string(5'000'000, '['), "nested more than 24 deep"},
      {deepening, "nested more than 24 deep"},
      {doubling, "aliases expand to more than"},
  };
  for (const Refusal& refusal : refusals) ExpectRefused(ParseScene(refusal.text, "s.yaml").status(), refusal);
}

std::string Npy(const std::string& descr, const std::string& order, const std::string& shape,
                const std::string& data) {
  const std::string header =
      absl::StrCat("{'descr': ", descr, ", 'fortran_order': ", order, ", 'shape': ", shape, ", }  \n");
  return "\x93NUMPY\x01\x00"s + static_cast<char>(header.size()) + '\0' + header + data;
}

TEST(Npy, ReadsEitherByteOrder) {
  EXPECT_EQ(reader::ParseNpy(Npy("'<i2'", "False", "(2,)", "\x01\x02\xFE\xFF")).value(),
            (Array{{2}, {513, -2}}));
  EXPECT_EQ(reader::ParseNpy(Npy("'>u2'", "False", "(2,)", "\x01\x02\xFE\xFF")).value(),
            (Array{{2}, {258, 65279}}));
  EXPECT_EQ(reader::ParseNpy(Npy("'>f4'", "False", "()", "\xBF\xC0\0\0"s)).value(),
            (Array{{}, {-1.5}, v1::D_TYPE_FLOAT32}));
}

TEST(Npy, ReadsHalfPrecision) {
  EXPECT_EQ(reader::ParseNpy(Npy("'>f2'", "False", "(4,)", "\xBE\x00\x00\x01\x7B\xFF\x7C\x00"s)).value(),
            (Array{{4}, {-1.5, 0x1p-24, 65504, kInfinity}}));
}

TEST(Npy, ReadsTheHeadersOfOtherWriters) {
  for (const std::string header :
       {"{'descr': '|u1', 'fortran_order': False, 'shape': (1L, 2L), }\n",
        "{'descr':'|u1','fortran_order':False,'shape':(1,2,)}",
        R"({ "shape" : ( 1 , 2 ) , "descr" : "|u1" , "fortran_order" : False })"}) {
    const std::string file = "\x93NUMPY\x01\x00"s + static_cast<char>(header.size()) + '\0' + header + "\1\2";
    EXPECT_EQ(reader::ParseNpy(file).value(), (Array{{1, 2}, {1, 2}})) << header;
  }
}

TEST(Npy, TurnsFortranOrderIntoRowMajor) {
  EXPECT_EQ(reader::ParseNpy(Npy("'|u1'", "True", "(2, 3, 2)", "\1\2\3\4\5\6\7\10\11\12\13\14")).value(),
            (Array{{2, 3, 2}, {1, 7, 3, 9, 5, 11, 2, 8, 4, 10, 6, 12}}));
}

TEST(Npy, RefusesHeadersThatLie) {
  const Refusal refusals[] = {
      {"1,2,3\n", "not a .npy file"},
      {"\x93NUMPY\x04\x00\x00\x00\x00\x00"s, "its version is 4"},
      {"\x93NUMPY\x02\x00\xFF\xFF\xFF\xFF{}"s, "ends inside its header"},
      {Npy("'|u1'", "False", "(2,)", "abc"), "promises shape [2] of 1-byte elements, but 3 bytes follow"},
      {Npy("'|u1'", "False", "(4294967296, 4294967296)", ""), "promises shape"},
      {Npy("'|u1'", "False", "(-1,)", "a"), "does not describe a plain array"},
      {Npy("'|u1'", "Maybe", "(1,)", "a"), "does not describe a plain array"},
      {Npy("[('a', '|u1')]", "False", "(1,)", "a"), "does not describe a plain array"},
      {Npy("'<c8'", "False", "()", "12345678"), "its dtype is <c8"},
      {Npy("''", "False", "()", ""), "its dtype is"},
  };
  for (const Refusal& refusal : refusals) ExpectRefused(reader::ParseNpy(refusal.text).status(), refusal);
}

TEST(Npy, RefusesEveryTruncation) {
  const std::string whole = Npy("'<i2'", "False", "(2,)", "abcd");
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_FALSE(reader::ParseNpy(whole.substr(0, size)).ok()) << size;
  }
}

TEST(Json, WritesAllDigitsAndNoMore) {
  EXPECT_EQ(JsonArray({{2, 2}, {0.1, 0.1 + 0.2, -0.0, 1e300}}),
            "[[0.1, 0.30000000000000004], [-0.0, 1e+300]]");
  EXPECT_EQ(JsonArray({{2}, {3, -1e9}, v1::D_TYPE_INT32}), "[3, -1000000000]");
  EXPECT_EQ(JsonArray({{2, 0}, {}}), "[[], []]");
  EXPECT_EQ(JsonArray({{}, {kInfinity}}), "null");
}

TEST(Json, EscapesKeys) {
  EXPECT_EQ(JsonObject(JsonMembers{{"a\"\\\né", "1"}}), "{\n  \"a\\\"\\\\\\né\": 1\n}");
}

TEST(SavedInputs, ReadBackExactly) {
  const SavedInputs saved = {
      .iteration = 57,
      .loss = -1.0 / 3,
      .inputs = {{"b", {{3}, {0.1 + 0.2, 5e-324, 1.7976931348623157e308}}}, {"s", {{}, {2}}}},
      .batch = {{"v", {{2, 1}, {1e22, -7}}}}};
  const SavedInputs read = ParseSavedInputs(FormatSavedInputs(saved), "best.json").value();
  EXPECT_EQ(read.iteration, saved.iteration);
  EXPECT_EQ(read.loss, saved.loss);
  EXPECT_EQ(read.inputs, saved.inputs);
  EXPECT_EQ(read.batch, saved.batch);
}

TEST(SavedInputs, ReadTheSameWithOrWithoutTheirListsLifted) {
  const auto read = [](const std::string& text) {
    const absl::StatusOr<SavedInputs> saved = ParseSavedInputs(text, "best.json");
    return saved.ok() ? FormatSavedInputs(*saved) + saved->locations.at("inputs.z")
                      : std::string(saved.status().message());
  };
  for (const std::string list :
       {"[[1, 2.5e-3],\r\n [-0.0,4] ]", "[[[7]]]", "[]", "[[], []]", "[1,]", "[1 2]", "[1, [2]]", "[[1], 2]",
        "[[1, 2], [3]]", "[null]", "[010]", "[\"1\"]", "[1", "&a [5], \"b\": *a"}) {
    const std::string text =
        R"({"format": "pullback-inputs", "version": 1, "inputs": {"[0]": )" + list + ",\n\"z\": [3]}}";
    EXPECT_EQ(read(text), read(text + " # A comment keeps the lists in place.")) << list;
  }
  const LiftedLists lifted = LiftNumberLists("{\"[a]\": [[1],\n[2]], \"b\": [3]}").value();
  EXPECT_EQ(lifted.rest, "{\"[a]\": [0]\n, \"b\": [1]}");
  EXPECT_EQ(lifted.arrays, (std::vector<Array>{{{2, 1}, {1, 2}}, {{1}, {3}}}));
}

TEST(SavedInputs, RefuseOtherFormats) {
  const Refusal refusals[] = {
      {R"({"format": "pullback-inputs", "version": 2, "future": 1})",
       "best.json:1: version: is 2, but this release reads only version 1"},
      {R"({"simulator": "mpm"})", "does not hold saved inputs"},
      {R"({"format": "pullback-inputs"})", "version is required"},
      {R"({"format": "pullback-inputs", "version": 1, "inputs": {"v": 1}, "batch": {"v": [1]}})",
       "batch.v: is in `inputs` too"},
  };
  for (const Refusal& refusal : refusals) {
    ExpectRefused(ParseSavedInputs(refusal.text, "best.json").status(), refusal);
  }
}

TEST(SavedInputs, ReplaceWhatTheSceneItsBatchAndItsBoxesSay) {
  SceneFile file = Scene(R"(
simulator: toy
inputs: {a: 1, kept: 1}
batch: {b: [1, 1]}
boxes: [{corner: [0], size: [1], count: [1], inputs: {b: 1, kept: 1}}]
)");
  ApplySavedInputs({.inputs = {{"b", {{}, {2}}}}, .batch = {{"a", {{2}, {3, 4}}}}}, file);
  ExpectMessage(file.request.scene(), R"(
    simulator: "toy"
    inputs { key: "b" value { values: 2 } }
    inputs { key: "kept" value { values: 1 } }
    batch { key: "a" value { shape: 2 values: [3, 4] } }
    boxes { corner: 0 size: 1 count: 1 inputs { key: "kept" value { values: 1 } } })");
}

TEST(Table, AlignsCharactersAndDropsEmptyColumns) {
  EXPECT_EQ(FormatTable({{"A", "UNIT", "B"}, {"μμμ", "", "1"}, {"x", "", ""}}), "A    B\nμμμ  1\nx\n");
}

TEST(ProgressBar, FitsTheTerminal) {
  EXPECT_EQ(FormatProgressBar(4, 10, "loss 2", 71.5, 70), "[####------] 4/10  loss 2  1:12 left");
  EXPECT_EQ(FormatProgressBar(0, 0, "loss 2", std::nullopt, 70), "[##########] 0/0  loss 2");
  EXPECT_EQ(FormatProgressBar(4, 10, "loss 2", 3725, 40), "4/10  loss 2  1:02:05 left");
  EXPECT_EQ(FormatProgressBar(4, 10, "loss 2", 3725, 5), "4/10");
}

TEST(Model, KeepsItsNamesNumbersAndNesting) {
  const SceneFile file = Scene(R"yaml(
simulator: hybrid
model:
  state: [y, n, on, off, no]
  let: {}
  events:
    - {when: no, set: {on: off, n: 0, y: -e * y, off: "max(y, 1e-3)", no: 1e-3}}
)yaml");
  const auto& model = file.request.scene().model().fields();
  ExpectMessage(model.at("state").list_value(), R"(
      values { string_value: "y" } values { string_value: "n" } values { string_value: "on" }
      values { string_value: "off" } values { string_value: "no" })");
  ExpectMessage(model.at("let"), "struct_value {}");
  ExpectMessage(model.at("events").list_value().values(0).struct_value(), R"text(
      fields { key: "when" value { string_value: "no" } }
      fields { key: "set" value { struct_value {
        fields { key: "on" value { string_value: "off" } }
        fields { key: "n" value { number_value: 0 } }
        fields { key: "y" value { string_value: "-e * y" } }
        fields { key: "off" value { string_value: "max(y, 1e-3)" } }
        fields { key: "no" value { number_value: 0.001 } }
      } } })text");
}

TEST(Model, FaultsNameTheirPlace) {
  for (const Refusal& refusal : std::vector<Refusal>{
           {"model: {events: [{set: {v: 0, v: 1}}]}", "s.yaml:2: model.events[0].set.v: is given twice"},
           {"model: {flow: {v: clamp(a, b, c)}}", "s.yaml:2: model.flow: has an expression with a comma"},
           {"model: {flow: {v: }}", "s.yaml:2: model.flow.v: has no value"}}) {
    ExpectRefused(ParseScene("simulator: hybrid\n" + refusal.text, "s.yaml").status(), refusal);
  }
}

}  // namespace
}  // namespace pullback::cli
