"""The asv plugin, `"plugins": [".kernelwatch.asv_plugin"]`: adapters between asv's objects and the harness.

Only this folder imports asv. `patches.py` lists what it changes there.
"""

from functools import cache

import asv

from kernelwatch.asv_plugin.commands import start_command
from kernelwatch.asv_plugin.patches import patch_commands

SUPPORTED_ASV = "0.6.6"


@cache  # asv calls this once for each time that the plugin is listed
def setup() -> None:
    if asv.__version__ != SUPPORTED_ASV:
        raise asv.util.UserError(f"kernelwatch needs asv {SUPPORTED_ASV}: `pip install asv=={SUPPORTED_ASV}`")
    patch_commands(start_command)
