"""Noticing that torch.compile gave up, and ran eager code instead. PyTorch is not imported for it."""

import logging
import re
import sys

_LIMIT = re.compile(r"(recompile|cache_size)[_ ]limit")
_AT_THE_LIMIT = "torch.compile reached its limit of recompilations, so some calls may run eager code"
_SUPPRESSED = "torch.compile failed and suppressed the error, so some calls run eager code"
_logged: set[str] = set()


def eager_fallbacks() -> list[str]:
    """A note for each kind that this process has met."""
    dynamo = sys.modules.get("torch._dynamo.utils")
    is_at_the_limit = dynamo and any(map(_LIMIT.search, dynamo.counters.get("unimplemented", ())))
    return [_AT_THE_LIMIT, *sorted(_logged)] if is_at_the_limit else sorted(_logged)


def _listen(record: logging.LogRecord) -> bool:
    """Dynamo keeps no count of the errors that it suppresses."""
    if "WON'T CONVERT" in str(record.msg):
        _logged.add(_SUPPRESSED)
    return True


logging.getLogger("torch._dynamo.convert_frame").addFilter(_listen)
