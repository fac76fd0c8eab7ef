"""Set up and start onnxsmith from a checkout.

    python packaging/dev.py run [FILE ...]     the editor, or any onnxsmith command
    python packaging/dev.py test [ARGUMENTS]   the tests; the arguments go to pytest
    python packaging/dev.py lint               ruff, mypy and import-linter
    python packaging/dev.py bundle             an application that needs no Python, in dist/

Each makes .venv and installs the versions in pins.txt, if that has not been done.
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PINS = ROOT / "packaging" / "pins.txt"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")
CHECK_QT = """
import sys
from onnxsmith import Error
from onnxsmith.ui.preflight import prepare_qt
try:
    prepare_qt(needs_display=False)
except Error as error:
    sys.exit(str(error))
"""


def call(*command, **options):
    return subprocess.call([str(word) for word in command], **options)


def works(*command):
    try:
        return call(*command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) == 0
    except OSError:
        return False


def make_venv():
    print(f"Making {VENV}", flush=True)
    if call(sys.executable, "-m", "venv", "--clear", VENV):
        sys.exit(
            "Python could not make a virtual environment. "
            "On Debian and Ubuntu: sudo apt-get install python3-venv"
        )


def install(extra=""):
    """Does nothing once these pins are installed for this checkout."""
    wanted = PINS.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT)
    digest = hashlib.sha256(wanted).hexdigest()
    stamp = VENV / f"installed-{extra or 'run'}"
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == digest:
        return
    if not works(PYTHON, "-m", "pip", "--version"):
        make_venv()
    print("Installing the pinned packages. This is needed only once.", flush=True)
    # Run from the checkout, since pip misreads some paths that are followed by an extra.
    pip = (PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check")
    if call(*pip, "-c", PINS, "-e", f".[{extra}]" if extra else ".", cwd=ROOT):
        sys.exit("The installation failed; pip's reason is above.")
    # As pip does for an ordinary install. Where Python may not cache, each start would compile.
    call(PYTHON, "-m", "compileall", "-q", ROOT / "editor")
    for each in (stamp, VENV / "installed-run"):
        each.write_text(digest)


def run(arguments):
    install()
    return call(PYTHON, "-P", "-m", "onnxsmith", *arguments)


def test(arguments):
    install("dev")
    if call(PYTHON, "-P", "-c", CHECK_QT, env={**os.environ, "QT_QPA_PLATFORM": "offscreen"}):
        return 2
    return call(PYTHON, "-m", "pytest", *(arguments or ["-q", "-n", "auto"]), cwd=ROOT)


def lint(arguments):
    install("dev")
    checks = (("ruff", "check"), ("ruff", "format", "--check"), ("mypy",), ("lint-imports",))
    return max(abs(call(PROGRAMS / name, *rest, cwd=ROOT)) for name, *rest in checks)


def bundle(arguments):
    install("bundle")
    return call(PYTHON, ROOT / "packaging" / "bundle.py", *arguments, cwd=ROOT)


def main(arguments):
    commands = {each.__name__: each for each in (run, test, lint, bundle)}
    if not arguments or arguments[0] not in commands:
        print(__doc__)
        return 0 if arguments[:1] in (["-h"], ["--help"]) else 2
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"onnxsmith needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")
    try:
        return commands[arguments[0]](arguments[1:])
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
