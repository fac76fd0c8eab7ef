"""The `onnxsmith` command."""

import errno
import io
import os
import sys
from collections.abc import Sequence

from onnxsmith.errors import Cancelled, Error, NeedsConsent

FAILED = 2


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit status: 0 fine; 1 errors or differences found; 2 could not do it."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    # Starting BLAS's threads slows numpy's import, and nothing here multiplies large matrices.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would give a pipe its code page. A terminal may lack a name's letters.
            chosen = stream.isatty() or os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding=None if chosen else "utf-8", errors="backslashreplace")
    try:
        from onnxsmith.cli.dispatch import dispatch

        status = dispatch(words)
        if sys.stdout is not None:
            sys.stdout.flush()
    except NeedsConsent as error:
        return _fail(f"{error}\n{error.offer}: add --{error.option.replace('_', '-')}.")
    except Error as error:
        return _fail(str(error))
    except (Cancelled, KeyboardInterrupt) as stop:
        notes = getattr(stop, "__notes__", ())  # of a save that was already done
        return _fail(" ".join(["Interrupted.", *notes]) if notes else "Cancelled.")
    except MemoryError:
        return _fail("There is not enough memory for that.")
    except Exception as error:
        if _is_closed_pipe(error):  # the reader, such as `head`, has had enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        return _fail(_unexpected(error))
    return status


def _is_closed_pipe(error: Exception) -> bool:
    if sys.platform == "win32" and isinstance(error, OSError) and error.filename is None:
        return error.errno in (errno.EINVAL, errno.EPIPE)  # its C library reports either
    return isinstance(error, BrokenPipeError)


def _unexpected(error: Exception) -> str:
    from onnxsmith.fault_log import log_fault, summary_of

    log = log_fault(error)
    return f"A fault in onnxsmith stopped this ({summary_of(error)})." + f" See {log}." * bool(log)


def _fail(message: str) -> int:
    from onnxsmith.model.text import shown

    print(f"onnxsmith: {shown(message)}", file=sys.stderr)
    return FAILED
