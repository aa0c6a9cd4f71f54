"""First calls that outlast the project's timeout."""

import os
import time
from typing import Any

from .doubling import Doubling


class SlowStart(Doubling):
    params = (["cpu/torch", "cuda/torch"], ["float32"], ["256"])
    is_compiled = False

    def time_forward(self, *_: str) -> Any:
        if not self.is_compiled:
            time.sleep(float(os.environ["GPU_CHECK_FIRST_CALL_SECONDS"]))
            self.is_compiled = True
        return self.x + self.x


class Impatient(SlowStart):
    timeout = 0.5  # its first call gets ten times as long
