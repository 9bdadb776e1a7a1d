#ifndef PULLBACK_CLIENTS_CLI_FORMATS_SCENE_SCHEMA_TEMPLATE_H_
#define PULLBACK_CLIENTS_CLI_FORMATS_SCENE_SCHEMA_TEMPLATE_H_

namespace pullback::cli {

// The part of the JSON Schema that is the same for all simulators. Draft 7 ignores whatever stands beside a
// $ref, so a reference with a description is inside an allOf.
inline constexpr char kSceneSchemaTemplate[] = R"json({
  "$schema": "http://json-schema.org/draft-07/schema#",
  "$comment": "Printed by `pullback schema`.",
  "title": "Pullback scene",
  "type": "object",
  "required": ["simulator"],
  "properties": {
    "$schema": {"description": "Where an editor finds this schema.", "type": "string"},
    "simulator": {
      "description": "The simulator's name.",
      "anyOf": @SIMULATORS@
    },
    "settings": {"description": "Choices and counts, such as steps and dt.", "type": ["object", "null"]},
    "inputs": {"description": "Tensors by name. One may leave out the leading axes that are marked with ?.", "allOf": [{"$ref": "#/definitions/tensors"}]},
    "batch": {"description": "Tensors that differ between the members of a batch, with the member as first axis.", "allOf": [{"$ref": "#/definitions/tensors"}]},
    "boxes": {"description": "Boxes of particles, in place of the input x.", "type": "array", "items": {"$ref": "#/definitions/box"}},
    "tools": {"description": "Rigid shapes that push particles or nodes.", "type": "array", "maxItems": 64, "items": {"$ref": "#/definitions/tool"}},
    "bodies": {"description": "Meshes, point clouds and simple shapes, in place of the input x.", "type": "array", "items": {"$ref": "#/definitions/body"}},
    "model": {"description": "Your own equations, for a simulator that takes them.", "type": ["object", "null"]},
    "outputs": {"description": "The outputs to report; all by default.", "type": "array", "minItems": 1, "items": {"$ref": "#/definitions/output"}},
    "frames": {"$ref": "#/definitions/frames"},
    "cotangents": {"description": "Tensors shaped like the results, for a VJP.", "allOf": [{"$ref": "#/definitions/tensors"}]},
    "wrt": {"description": "The inputs whose gradients to report.", "type": "array", "items": {"type": "string"}},
    "by_member": {"description": "Gives a shared input's gradient for each member of a batch, not their sum.", "type": "boolean", "default": false},
    "adjoint_norms": {"description": "Also reports the adjoint's norm at each frame.", "type": "boolean", "default": false},
    "truncate": {"description": "Cuts the gradient into windows of this many steps; 0 does not.", "type": "integer", "minimum": 0, "default": 0},
    "objective": {"description": "A loss, in place of cotangents: an expression, or terms to sum.", "type": ["array", "string"], "items": {"$ref": "#/definitions/term"}},
    "batch_mean": {"description": "Makes the loss the mean over members, not their sum.", "type": "boolean", "default": false},
    "optimizer": {"$ref": "#/definitions/optimizer"},
    "sweep": {"$ref": "#/definitions/sweep"}
  },
  "additionalProperties": false,
  "allOf": @RULES@,
  "definitions": {
    "numbers": {"type": ["number", "array"], "items": {"$ref": "#/definitions/numbers"}},
    "tensors": {"type": ["object", "null"], "additionalProperties": {"$ref": "#/definitions/tensor"}},
    "tensor": {
      "type": ["number", "array", "object"],
      "items": {"$ref": "#/definitions/numbers"},
      "properties": {
        "file": {"description": "A PNG, a JPEG, a .npy or .npz file, or an OBJ, STL or PLY mesh, relative to the scene file.", "type": "string"},
        "files": {"description": "Files of one shape, stacked along a new first axis.", "type": "array", "minItems": 1, "items": {"type": "string"}},
        "array": {"description": "The name of an array in an .npz archive that has several.", "type": "string"},
        "color": {"description": "grey and alpha give [H, W], and rgb gives [H, W, 3]. By default the pixels decide.", "enum": ["grey", "gray", "rgb", "alpha"]},
        "size": {"description": "Resamples a picture to [H, W].", "type": "array", "minItems": 2, "maxItems": 2, "items": {"type": "integer", "minimum": 1}},
        "range": {"description": "The values of black and of white.", "type": "array", "minItems": 2, "maxItems": 2, "items": {"type": "number"}, "default": [0, 1]},
        "spacing": {"description": "Gives the points that fill a mesh, this far apart, in place of its vertices.", "type": "number", "exclusiveMinimum": 0},
        "scale": {"$ref": "#/definitions/scale"},
        "rotation": {"$ref": "#/definitions/rotation"},
        "position": {"$ref": "#/definitions/position"},
        "centered": {"$ref": "#/definitions/centered"},
        "shape": {"description": "The shape of a fill or a draw.", "type": "array", "items": {"type": "integer", "minimum": 0}},
        "fill": {"description": "One value, with a gradient for each element.", "type": "number"},
        "normal": {"$ref": "#/definitions/normal"},
        "uniform": {"$ref": "#/definitions/uniform"},
        "path": {"$ref": "#/definitions/path"}
      },
      "additionalProperties": false,
      "dependencies": {"fill": ["shape"], "normal": ["shape"], "uniform": ["shape"], "path": ["shape"]},
      "if": {"type": "object"},
      "then": {"oneOf": [{"required": ["file"]}, {"required": ["files"]}, {"required": ["fill"]}, {"required": ["normal"]}, {"required": ["uniform"]}, {"required": ["path"]}]}
    },
    "seed": {"description": "Selects the draws. Give each input a seed of its own.", "type": "integer", "minimum": 0, "default": 0},
    "normal": {
      "description": "Draws from a normal distribution.",
      "type": ["object", "null"],
      "properties": {
        "mean": {"description": "The mean.", "default": 0, "allOf": [{"$ref": "#/definitions/tensor"}]},
        "std": {"description": "The standard deviation.", "default": 1, "allOf": [{"$ref": "#/definitions/tensor"}]},
        "seed": {"$ref": "#/definitions/seed"}
      },
      "additionalProperties": false
    },
    "uniform": {
      "description": "Draws from a uniform distribution.",
      "type": ["object", "null"],
      "properties": {
        "low": {"description": "The lower end.", "default": 0, "allOf": [{"$ref": "#/definitions/tensor"}]},
        "high": {"description": "The upper end.", "default": 1, "allOf": [{"$ref": "#/definitions/tensor"}]},
        "seed": {"$ref": "#/definitions/seed"}
      },
      "additionalProperties": false
    },
    "path": {
      "description": "Draws a smooth path through random waypoints, of shape [..., steps, D].",
      "type": ["object", "null"],
      "properties": {
        "low": {"description": "The lowest corner of the waypoints' box.", "default": 0, "allOf": [{"$ref": "#/definitions/tensor"}]},
        "high": {"description": "The highest corner of the waypoints' box.", "default": 1, "allOf": [{"$ref": "#/definitions/tensor"}]},
        "waypoints": {"description": "The number of points after the start.", "type": "integer", "minimum": 1, "default": 4},
        "start": {"description": "Where it is before step 0; drawn by default.", "allOf": [{"$ref": "#/definitions/tensor"}]},
        "velocity_dt": {"description": "Adds the change during each step, divided by this, to the last axis.", "type": "number"},
        "seed": {"$ref": "#/definitions/seed"}
      },
      "additionalProperties": false
    },
    "box": {
      "type": "object",
      "required": ["corner", "size"],
      "oneOf": [{"required": ["spacing"]}, {"required": ["count"]}],
      "properties": {
        "corner": {"description": "The lowest corner.", "type": "array", "items": {"type": "number"}},
        "size": {"description": "The extent along each axis.", "type": "array", "items": {"type": "number"}},
        "spacing": {"description": "The distance between particles.", "type": "number", "exclusiveMinimum": 0},
        "count": {"description": "The number of particles along each axis.", "type": "array", "minItems": 1, "items": {"type": "integer", "minimum": 1}},
        "inputs": {"description": "Per-particle inputs of this box alone.", "allOf": [{"$ref": "#/definitions/tensors"}]}
      },
      "additionalProperties": false
    },
    "length": {"type": "number", "exclusiveMinimum": 0},
    "vector": {"type": "array", "minItems": 2, "maxItems": 3, "items": {"type": "number"}},
    "scale": {"description": "One factor, or one for each axis: 0.001 for millimetres.", "default": 1, "anyOf": [{"type": "number"}, {"$ref": "#/definitions/vector"}]},
    "rotation": {
      "description": "A rotation about the origin, after scaling.",
      "type": "object",
      "oneOf": [{"required": ["degrees"]}, {"required": ["radians"]}],
      "properties": {
        "axis": {"description": "The axis, in 3D.", "allOf": [{"$ref": "#/definitions/vector"}]},
        "degrees": {"description": "The angle, by the right-hand rule.", "type": "number"},
        "radians": {"description": "In place of degrees.", "type": "number"}
      },
      "additionalProperties": false
    },
    "position": {"description": "Where the shape's origin goes. Two numbers put it in 2D.", "allOf": [{"$ref": "#/definitions/vector"}]},
    "centered": {"description": "First moves the middle of the bounding box to the origin.", "type": "boolean", "default": false},
    "rod": {
      "type": "object",
      "required": ["radius", "height"],
      "properties": {"radius": {"$ref": "#/definitions/length"}, "height": {"$ref": "#/definitions/length"}},
      "additionalProperties": false
    },
    "angles": {"anyOf": [{"type": "number"}, {"type": "array", "items": {"type": "number"}}]},
    "tool": {
      "type": "object",
      "required": ["position"],
      "oneOf": [{"required": ["mesh"]}, {"required": ["plane"]}, {"required": ["sphere"]}, {"required": ["box"]}, {"required": ["cylinder"]}, {"required": ["capsule"]}],
      "properties": {
        "mesh": {"description": "An OBJ, STL or PLY file.", "type": ["string", "object"]},
        "plane": {"description": "All that lies below its own axis 1.", "type": ["object", "null"], "maxProperties": 0},
        "sphere": {"$ref": "#/definitions/body/properties/sphere"},
        "box": {"$ref": "#/definitions/body/properties/box"},
        "cylinder": {"$ref": "#/definitions/body/properties/cylinder"},
        "capsule": {"$ref": "#/definitions/body/properties/capsule"},
        "scale": {"$ref": "#/definitions/scale"},
        "centered": {"$ref": "#/definitions/centered"},
        "spacing": {"description": "Between the samples of a mesh's distance.", "allOf": [{"$ref": "#/definitions/length"}]},
        "position": {"$ref": "#/definitions/position"},
        "rotation": {"$ref": "#/definitions/rotation"},
        "friction": {"description": "The Coulomb coefficient.", "type": "number", "minimum": 0, "default": 0},
        "velocity": {"description": "A steady velocity.", "allOf": [{"$ref": "#/definitions/vector"}]},
        "spin": {"description": "A steady angular velocity.", "allOf": [{"$ref": "#/definitions/angles"}]},
        "path": {"description": "How far it has moved at evenly spaced times.", "type": "array", "items": {"$ref": "#/definitions/vector"}},
        "turn": {"description": "How far it has turned by then, in radians.", "type": "array", "items": {"$ref": "#/definitions/angles"}}
      },
      "additionalProperties": false
    },
    "body": {
      "type": "object",
      "oneOf": [{"required": ["mesh"]}, {"required": ["points"]}, {"required": ["sphere"]}, {"required": ["box"]}, {"required": ["cylinder"]}, {"required": ["capsule"]}],
      "properties": {
        "mesh": {
          "description": "An OBJ, STL or PLY file, or vertices and faces.",
          "type": ["string", "object"],
          "oneOf": [{"type": "string"}, {"type": "object", "required": ["file"]}, {"type": "object", "required": ["vertices", "faces"]}],
          "properties": {"file": {"type": "string"}, "vertices": {"$ref": "#/definitions/tensor"}, "faces": {"$ref": "#/definitions/tensor"}},
          "additionalProperties": false
        },
        "points": {"description": "The particles themselves: a file or a tensor.", "anyOf": [{"type": "string"}, {"$ref": "#/definitions/tensor"}]},
        "sphere": {"description": "A ball or a disc.", "type": "object", "required": ["radius"], "properties": {"radius": {"$ref": "#/definitions/length"}}, "additionalProperties": false},
        "box": {"description": "A box about the origin.", "type": "object", "required": ["size"], "properties": {"size": {"$ref": "#/definitions/vector"}}, "additionalProperties": false},
        "cylinder": {"description": "A cylinder along axis 1.", "allOf": [{"$ref": "#/definitions/rod"}]},
        "capsule": {"description": "A cylinder with a half ball added at each end.", "allOf": [{"$ref": "#/definitions/rod"}]},
        "scale": {"$ref": "#/definitions/scale"},
        "rotation": {"$ref": "#/definitions/rotation"},
        "position": {"$ref": "#/definitions/position"},
        "centered": {"$ref": "#/definitions/centered"},
        "spacing": {"description": "The distance between particles, after scaling.", "allOf": [{"$ref": "#/definitions/length"}]},
        "volume": {"description": "The total volume, in place of the shape's own.", "type": "number", "exclusiveMinimum": 0},
        "mass": {"description": "The total mass.", "type": "number", "exclusiveMinimum": 0},
        "inputs": {"description": "Inputs of this body alone.", "allOf": [{"$ref": "#/definitions/tensors"}]}
      },
      "additionalProperties": false
    },
    "elements": {"description": "Indices along the first axis; all by default.", "type": "array", "minItems": 1, "items": {"type": "integer"}},
    "mean": {"description": "Takes the plain mean over the elements.", "type": "boolean", "default": false},
    "frames": {
      "description": "The steps to read; the last by default. Frame 0 is the start.",
      "anyOf": [
        {"type": "array", "minItems": 1, "items": {"type": "integer"}},
        {"const": "all"},
        {"type": "object", "required": ["every"], "properties": {"every": {"description": "Steps 0, every, 2 every and so on, and the last.", "type": "integer", "minimum": 1}}, "additionalProperties": false}
      ]
    },
    "output": {
      "type": ["string", "object"],
      "required": ["name"],
      "properties": {
        "name": {"description": "The output's name.", "type": "string"},
        "elements": {"$ref": "#/definitions/elements"},
        "mean": {"$ref": "#/definitions/mean"},
        "label": {"description": "The key of the result and of its cotangent; the name by default.", "type": "string"}
      },
      "additionalProperties": false
    },
    "term": {
      "type": ["string", "object"],
      "properties": {
        "kind": {"description": "The sum of weight * value, of weight * (value - target)^2, of weight * expression, or of weight * a shape loss between two clouds of points.", "enum": ["linear", "squared_distance", "expression", "chamfer", "grid_mass"]},
        "expression": {"description": "A formula over elements of outputs and inputs, such as (x[0][0] - 2.8)^2.", "type": "string"},
        "output": {"description": "The output that the term reads.", "type": "string"},
        "input": {"description": "The input that the term reads.", "type": "string"},
        "elements": {"$ref": "#/definitions/elements"},
        "mean": {"$ref": "#/definitions/mean"},
        "frames": {"$ref": "#/definitions/frames"},
        "weight": {"description": "Shaped like the value, or for a shape loss [member, frame], less any leading axes.", "default": 1, "allOf": [{"$ref": "#/definitions/tensor"}]},
        "target": {"description": "Shaped like the value, less any leading axes. For a shape loss, a cloud of any number of points.", "default": 0, "allOf": [{"$ref": "#/definitions/tensor"}]},
        "target_input": {"description": "An input whose row t is the target of frame t + 1.", "type": "string"},
        "target_column": {"description": "The column of target_input at which the target starts.", "type": "integer", "minimum": 0, "default": 0},
        "targets": {"description": "In place of target, for a shape loss: a cloud for each frame, each of any size.", "type": "array", "minItems": 1, "items": {"$ref": "#/definitions/tensor"}},
        "direction": {"description": "The sides of a Chamfer distance.", "enum": ["both", "to_target", "from_target"], "default": "both"},
        "cell_size": {"description": "For grid_mass: the distance between the grid's nodes.", "type": "number", "exclusiveMinimum": 0}
      },
      "additionalProperties": false,
      "if": {"type": "object"},
      "then": {"oneOf": [{"required": ["expression"]}, {"required": ["kind", "output"]}, {"required": ["kind", "input"]}]}
    },
    "variable": {
      "type": ["string", "object"],
      "required": ["input"],
      "properties": {
        "input": {"description": "The input's name.", "type": "string"},
        "elements": {"$ref": "#/definitions/elements"},
        "lower": {"description": "The lowest values, shaped like the elements less any leading axes.", "allOf": [{"$ref": "#/definitions/tensor"}]},
        "scale": {"description": "With log, steps are factors, and the value stays above 0.", "enum": ["linear", "log"], "default": "linear"},
        "upper": {"description": "The highest values, shaped like the elements less any leading axes.", "allOf": [{"$ref": "#/definitions/tensor"}]}
      },
      "additionalProperties": false
    },
    "optimizer": {
      "description": "How `pullback optimize` minimises the objective.",
      "type": "object",
      "required": ["variables"],
      "properties": {
        "method": {"description": "The algorithm.", "enum": ["adam", "gradient_descent", "lbfgs"], "default": "adam"},
        "variables": {"description": "The inputs to change.", "type": "array", "minItems": 1, "items": {"$ref": "#/definitions/variable"}},
        "iterations": {"description": "The most updates.", "type": "integer", "minimum": 0, "default": 100},
        "learning_rate": {"description": "The rate of Adam and gradient descent, and the length of the first L-BFGS step. Without it, steps follow each variable's own size.", "type": "number"},
        "clip_norm": {"description": "Adam and gradient descent scale a longer gradient down to this length.", "type": "number"},
        "tolerance": {"description": "Stops when the gradient is no longer than this.", "type": "number", "default": 0},
        "beta1": {"description": "Adam's decay of the gradient's mean.", "type": "number", "default": 0.9},
        "beta2": {"description": "Adam's decay of the gradient's square.", "type": "number", "default": 0.999},
        "resample": {"description": "Inputs to draw afresh on each iteration.", "type": "array", "items": {"type": "string"}}
      },
      "additionalProperties": false
    },
    "sweep": {
      "description": "The designs of `pullback sweep`.",
      "type": ["object", "null"],
      "properties": {
        "vary": {"description": "Values or a range for each input or element, such as x[0][1]. An index of * stands for each.", "type": "object", "minProperties": 1, "additionalProperties": {"$ref": "#/definitions/axis"}},
        "sampling": {"description": "How designs are chosen.", "enum": ["grid", "random", "latin_hypercube", "sobol"], "default": "grid"},
        "count": {"description": "The number of designs, unless they are a grid.", "type": "integer", "minimum": 1},
        "seed": {"description": "Selects the samples.", "type": "integer", "minimum": 0, "default": 0},
        "table": {"description": "In place of vary: a CSV file, relative to the scene file.", "type": "string"},
        "optimize": {"description": "Optimises each design, if the file has an optimizer.", "type": "boolean", "default": true}
      },
      "additionalProperties": false
    },
    "axis": {
      "type": ["array", "object"],
      "minItems": 1,
      "items": {"type": "number"},
      "required": ["low", "high"],
      "properties": {
        "low": {"description": "The lowest value.", "type": "number"},
        "high": {"description": "The highest value.", "type": "number"},
        "count": {"description": "In a grid, the number of values.", "type": "integer", "minimum": 1},
        "log": {"description": "Spreads the values' logarithms evenly.", "type": "boolean", "default": false}
      },
      "additionalProperties": false
    },
    "formulas": {"type": ["object", "null"], "additionalProperties": {"type": ["string", "number"]}},
    "event": {
      "type": "object",
      "required": ["when"],
      "properties": {
        "when": {"description": "A quantity that the flow or time carries through zero, such as y - 1.", "type": ["string", "number"]},
        "direction": {"description": "The crossings that count.", "enum": ["rising", "falling", "either"], "default": "either"},
        "on_reset": {"description": "What it does when another event's reset carries its guard across zero.", "enum": ["fire", "ignore"]},
        "set": {"description": "New values of states. They read the state before the event.", "allOf": [{"$ref": "#/definitions/formulas"}]},
        "stop": {"description": "Ends the run after the event.", "type": "boolean", "default": false}
      },
      "additionalProperties": false
    },
    "program": {
      "type": "object",
      "oneOf": [{"required": ["file"]}, {"required": ["source"]}],
      "properties": {
        "file": {"description": "The program's file, relative to the scene file.", "type": "string"},
        "source": {"description": "The program's text.", "type": "string"},
        "name": {"description": "What errors call that text.", "type": "string"}
      },
      "dependencies": {"name": ["source"]},
      "additionalProperties": false
    },
    "model": {
      "required": ["state"],
      "properties": {
        "state": {"description": "The names of the states. Each is a scalar input and an output.", "type": "array", "minItems": 1, "items": {"type": "string"}},
        "let": {"description": "Named expressions, which may read each other in any order.", "allOf": [{"$ref": "#/definitions/formulas"}]},
        "flow": {"description": "Each state's rate. One that is left out stays constant. t is the time.", "allOf": [{"$ref": "#/definitions/formulas"}]},
        "events": {"description": "Where the state jumps or the run ends.", "type": "array", "items": {"$ref": "#/definitions/event"}}
      },
      "additionalProperties": false
    }@DEFINITIONS@
  }
}
)json";

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_FORMATS_SCENE_SCHEMA_TEMPLATE_H_
