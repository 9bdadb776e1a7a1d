#ifndef PULLBACK_CLIENTS_CPP_REQUESTS_H_
#define PULLBACK_CLIENTS_CPP_REQUESTS_H_

// Short ways to write the common parts of requests. The messages' own setters reach the rest.
//
//   v1::Scene scene = MakeScene("bounce", {{"steps", 1}, {"dt", 0.8}},
//                               {{"x", {{1, 2}, {0, 1.25}}}, {"restitution", Scalar(0.8)}});

#include <concepts>
#include <cstdint>
#include <map>
#include <string>
#include <type_traits>
#include <vector>

#include "google/protobuf/struct.pb.h"
#include "proto/array.h"
#include "pullback/v1/scene.pb.h"

namespace pullback::client {

Array Scalar(double value);
Array Vector(std::vector<double> values);

// A number, a flag or a choice. It converts from each, so that settings read as they do in a file.
class Setting {
 public:
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Setting(Number number) {
    if constexpr (std::same_as<Number, bool>) {
      value_.set_bool_value(number);
    } else {
      value_.set_number_value(static_cast<double>(number));
    }
  }
  Setting(const char* choice) { value_.set_string_value(choice); }
  Setting(const std::string& choice) { value_.set_string_value(choice); }

  const google::protobuf::Value& value() const { return value_; }

 private:
  google::protobuf::Value value_;
};

using Settings = std::map<std::string, Setting>;

// `batch` has the inputs that differ between members, with the member as first axis.
v1::Scene MakeScene(const std::string& simulator, const Settings& settings, const Arrays& inputs,
                    const Arrays& batch = {});
v1::SceneChanges MakeChanges(const Arrays& inputs, const Settings& settings = {}, const Arrays& batch = {});

// All outputs if `outputs` is empty, and the last step if `frames` is.
v1::Selection Select(const std::vector<std::string>& outputs, const std::vector<int64_t>& frames = {});

}  // namespace pullback::client

#endif  // PULLBACK_CLIENTS_CPP_REQUESTS_H_
