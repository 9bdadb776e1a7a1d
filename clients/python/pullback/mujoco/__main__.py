"""Writes the scene of an MJCF or URDF file, or plays a result in MuJoCo's viewer."""

import argparse
import json
import sys
from pathlib import Path

import yaml

from pullback._base.errors import Error
from pullback._formats.load import load
from pullback._formats.save import replace_file
from pullback.mujoco._scene import scene
from pullback.mujoco._viewer import play


def _write(arguments: argparse.Namespace) -> None:
    keyframe = arguments.keyframe
    keyframe = int(keyframe) if keyframe is not None and keyframe.isdecimal() else keyframe
    made = scene(arguments.file, steps=arguments.steps, keyframe=keyframe)
    made["inputs"] = {name: values.tolist() for name, values in made["inputs"].items()}
    is_json = arguments.out.suffix.lower() == ".json"
    text = json.dumps(made) if is_json else yaml.safe_dump(made, default_flow_style=None, sort_keys=False)
    replace_file(arguments.out, text.encode())


def main() -> None:
    parser = argparse.ArgumentParser("python -m pullback.mujoco", description=__doc__)
    parser.add_argument("file", metavar="FILE", help="the model")
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--out", type=Path, metavar="SCENE", help="the .yaml or .json file to write")
    action.add_argument("--play", type=Path, metavar="QPOS", help="a .npy file of frames to play")
    parser.add_argument("--steps", type=int, default=100, help="the scene's steps (default: 100)")
    parser.add_argument("--keyframe", help="the name or number of the keyframe that the scene starts at")
    parser.add_argument("--interval", type=float, help="seconds between played frames (default: a step)")
    arguments = parser.parse_args()
    if arguments.out is not None and arguments.out.suffix.lower() not in (".yaml", ".yml", ".json"):
        parser.error("--out must end in .yaml or .json")
    try:
        if arguments.out is not None:
            _write(arguments)
        else:
            play(arguments.file, load(arguments.play), interval=arguments.interval)
    except (Error, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
