"""A trial's error, as the tables record it."""

import traceback
from types import FrameType

from training.core.devices import is_out_of_memory
from training.core.errors import without_passwords
from training.core.plugins import is_users_file

MAX_ERROR_LENGTH = 500
MAX_TRACEBACK_LENGTH = 50_000
MEMORY_REMEDY = (
    "Lower batch_size, data.image_size or the networks' widths, or run fewer trials on the device."
)


def describe_error(error: BaseException) -> str:
    """One line. It ends with the last place in the user's own code that the error went through."""
    text = " ".join(without_passwords(str(error)).split())[:MAX_ERROR_LENGTH]
    described = f"{type(error).__name__}: {text}" if text else type(error).__name__
    frames = traceback.walk_tb(error.__traceback__)
    if own := [(frame, line) for frame, line in frames if is_users_file(frame.f_code.co_filename)]:
        frame, line = own[-1]
        described += f" ({_file_of(frame)}, line {line}, in {frame.f_code.co_name})"
    return f"{described} {MEMORY_REMEDY}" if is_out_of_memory(error) else described


def whole_traceback(error: BaseException) -> str:
    return without_passwords("".join(traceback.format_exception(error)))[-MAX_TRACEBACK_LENGTH:]


def _file_of(frame: FrameType) -> str:
    """Without the folder that it was imported from, which on a worker is a temporary one."""
    parts = frame.f_code.co_filename.replace("\\", "/").split("/")
    depth = frame.f_globals.get("__name__", "").count(".") + 1 + (parts[-1] == "__init__.py")
    return "/".join(parts[-depth:])
