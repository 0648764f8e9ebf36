"""The Python package and the command line keep every name that public_surface.txt lists.

Run this file to add new names to the list. A line may be changed by hand only in a way that breaks
no program, such as by adding an optional parameter.
"""

import enum
import importlib
import inspect
import json
import re
import subprocess
import tempfile
import typing
from pathlib import Path

import numpy as np
import onnx

from azolla.__main__ import PROGRAM

LIST = Path(__file__).with_name("public_surface.txt")
IRIS = Path(__file__).parents[3] / "examples" / "iris.onnx"

# Only the library makes these, so their constructors are private.
MADE_BY_THE_LIBRARY = {"CheckpointState", "ModelMetadata", "NodeArg", "OrtValue"}
PROTOCOLS = {"__array__", "__call__", "__dlpack__", "__dlpack_device__", "__getitem__"}


def signature_text(function):
    """Without annotations, which may be refined. Native functions have none to show."""
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return ""
    parameters = inspect.signature(function).parameters.values()
    bare = [x.replace(annotation=x.empty) for x in parameters if x.name != "self"]
    return str(inspect.Signature(bare))


def class_lines(path, kind):
    if issubclass(kind, enum.Enum):
        return [f"{path}.{member.name} = {member.value}" for member in kind]
    if typing.is_typeddict(kind):
        return [f"{path}[{key}]" for key in kind.__annotations__]
    if issubclass(kind, Exception):
        return [f"{path} is a {base.__name__}" for base in kind.__bases__]
    own = [base for base in kind.__mro__ if base.__module__.startswith("azolla")]
    names = {name for base in own for name in vars(base) if name[0] != "_" or name in PROTOCOLS}
    fields = {name for base in own for name in inspect.get_annotations(base) if name[0] != "_"}
    constructor = "" if kind.__name__ in MADE_BY_THE_LIBRARY else signature_text(kind.__init__)
    members = [f"{path}.{x}{signature_text(getattr(kind, x, None))}" for x in names | fields]
    return [path + constructor, *members]


def module_lines(path, others=()):
    module = importlib.import_module(path)
    for name in (*module.__all__, *others):
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from module_lines(f"{path}.{name}")
        elif inspect.isclass(value):
            yield from class_lines(f"{path}.{name}", value)
        else:
            yield f"{path}.{name}{signature_text(value)}"


def output_of(*arguments):
    return subprocess.run([PROGRAM, *arguments], capture_output=True, text=True, check=True).stdout


def flag_lines(*command):
    rows = re.findall(r"^ {2,10}(-[\w-]+(?:, *-[\w-]+)*)", output_of(*command, "--help"), re.M)
    flags = re.findall(r"[\w-]+", " ".join(rows))
    return [" ".join(["azolla", *command, flag]) for flag in flags]


def command_lines():
    yield from flag_lines()
    listed = re.split(r"(?i)\nsubcommands:", output_of("--help"))[1]
    for command in re.findall(r"^  (\S+)", listed, re.M):
        yield from flag_lines(command)


def report_lines(folder):
    """The reports that azolla.tools has no type for."""
    flowers = np.ones((4, 4), np.float32)
    np.save(folder / "x.npy", flowers)
    np.save(folder / "y.npy", np.zeros(4, np.int64))
    (folder / "test_data_set_0").mkdir()
    (folder / "model.onnx").write_bytes(IRIS.read_bytes())
    for name, array in ("input", flowers), ("output", np.zeros((4, 3), np.float32)):
        tensor = onnx.numpy_helper.from_array(array)
        onnx.save_tensor(tensor, folder / "test_data_set_0" / f"{name}_0.pb")
    files = ["-o", folder / "out.onnx", "--checkpoint", folder / "checkpoint"]
    for command, *arguments in (
        ["devices"],
        ["run", IRIS, "-i", folder / "x.npy"],
        ["bench", IRIS, "--runs", "1"],
        ["test", folder, "--atol", "1"],
        ["train", IRIS, "-i", folder / "x.npy", "--target", folder / "y.npy", *files],
    ):
        for key in json.loads(output_of(command, *arguments, "--json")):
            yield f"azolla {command} --json [{key}]"


def present_lines():
    with tempfile.TemporaryDirectory() as folder:
        return {
            *module_lines("azolla", ["NotImplemented", "__version__"]),
            *module_lines("azolla.backend"),
            *module_lines("azolla.dropin"),
            *module_lines("azolla.tools"),
            *module_lines("azolla.training"),
            *command_lines(),
            *report_lines(Path(folder)),
        }


def test_the_surface_is_the_listed_one():
    listed = set(LIST.read_text().splitlines())
    present = present_lines()
    assert sorted(listed - present) == [], "these have disappeared"
    assert sorted(present - listed) == [], "these are new: make them private, or run this file"


if __name__ == "__main__":
    lines = sorted(present_lines() | set(LIST.read_text().splitlines()))
    LIST.write_text("".join(f"{line}\n" for line in lines))
