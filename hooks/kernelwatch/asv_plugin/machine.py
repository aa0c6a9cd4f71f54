"""Naming the machine after its hardware, without questions and without writing to the home folder."""

from pathlib import Path
from typing import Any

from asv import util
from asv.console import log
from asv.machine import Machine, MachineCollection

from kernelwatch.builds.workspace import Workspace

_GPU_TAGS = ("gpu", "gpu_arch")


def load_machine(workspace: Workspace, original: Any, interactive: bool = False, **arguments: Any) -> Any:
    if not interactive:  # `asv machine`, with which users write an entry of their own
        return original(**arguments)
    name, path = arguments.get("machine_name"), arguments.get("_path")
    try:
        fields = MachineCollection.load(name or Machine.get_unique_machine_name(), _path=path)
    except util.UserError:
        fields = workspace.hardware.tags() | ({"machine": name} if name else {})
    machine = Machine()
    vars(machine).update(fields)
    return machine


def save_machine(workspace: Workspace, original: Any, machine: Any, results_dir: str) -> None:
    """Adds the GPU tags to machine.json only. In a result file they would split a user's series."""
    tags = workspace.hardware.tags()
    stored = Path(results_dir, machine.machine, "machine.json")
    tagged = Machine()
    vars(tagged).update({key: tags[key] for key in _GPU_TAGS} | vars(machine))
    earlier = util.load_json(stored).get("gpu", tagged.gpu) if stored.exists() else tagged.gpu
    if earlier != tagged.gpu:
        log.warning(f"The results of {machine.machine} so far had the GPU {earlier!r}, not {tagged.gpu!r}.")
    original(tagged, results_dir)
