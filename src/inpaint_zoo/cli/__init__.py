"""The command line: parse the arguments, call one library function, and print."""

import logging
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from inpaint_zoo.cli.commands import COMMANDS
from inpaint_zoo.cli.parser import create_parser
from inpaint_zoo.errors import UserError
from inpaint_zoo.memory import is_out_of_memory

# The status that a shell reports for a process that SIGPIPE ended.
BROKEN_PIPE_STATUS = 141
_TRAINING_HINT = "Lower --batch-size or --size, or add --accumulate N or --checkpoint-activations"
_EDITING_HINT = "Lower --working-size or use a smaller image"
MEMORY_HINTS = {
    **dict.fromkeys(("train", "benchmark", "outpainting-report"), _TRAINING_HINT),
    **dict.fromkeys(("inpaint", "outpaint"), _EDITING_HINT),
    **dict.fromkeys(("export", "freeze", "study"), "Lower --size"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    log = logging.getLogger("inpaint_zoo")
    handler = logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    command = ""
    try:
        try:
            options = vars(create_parser().parse_args(arguments))
            command = options.pop("command")
            return COMMANDS[command](**options) or 0
        finally:
            print(end="", flush=True)  # A write error would otherwise surface at interpreter exit.
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if isinstance(error, BrokenPipeError) and error.filename is None:
            _discard_stdout()
            return BROKEN_PIPE_STATUS
        if is_out_of_memory(error) and not isinstance(error, UserError):
            print(f"error: {_format_memory_error(error, command)}", file=sys.stderr)
        elif isinstance(error, UserError | OSError):
            print(f"error: {error}", file=sys.stderr)
        else:
            raise
        return 2 if isinstance(error, UserError) else 1
    finally:
        log.removeHandler(handler)


def _format_memory_error(error: Exception, command: str) -> str:
    hint = MEMORY_HINTS.get(command, "Use smaller inputs")
    cause = "".join(str(error).strip().splitlines()[-1:])[:300] or type(error).__name__
    return f"Out of memory. {hint}, or make more memory available. Cause: {cause}"


def _discard_stdout() -> None:
    """Redirect stdout to the null device, or the flush at interpreter exit would fail again."""
    with suppress(OSError, ValueError), open(os.devnull, "wb") as null_device:
        os.dup2(null_device.fileno(), sys.stdout.fileno())
