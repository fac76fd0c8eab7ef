"""Set up and start onnxsmith from a checkout.

    python packaging/dev.py run [FILE ...]     the editor, or any onnxsmith command
    python packaging/dev.py test [ARGUMENTS]   the tests; the arguments go to pytest
    python packaging/dev.py lint               ruff, mypy and import-linter
    python packaging/dev.py bundle             an application that needs no Python, in dist/
    python packaging/dev.py runtime PACKAGE    use that build, such as onnxruntime-gpu, from now on

Each makes .venv, or the folder that ONNXSMITH_VENV names, and installs the versions in pins.txt, if
that has not been done. With ONNXSMITH_LOWEST=1 it installs the lowest that pyproject.toml allows.
"""

import hashlib
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = Path(os.environ.get("ONNXSMITH_VENV") or ROOT / ".venv").absolute()
RUNTIME = VENV / "runtime"  # names the build of onnxruntime, if the user chose one
PINS = ROOT / "packaging" / "pins.txt"
CONSTRAINTS = VENV / "constraints.txt"
# Their pinned versions have no wheels for Intel Macs or macOS 13, so pip takes the last that has.
NOT_FOR_OLD_MACS = ("onnxruntime", "PySide6-Essentials")
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")
LIST_PROVIDERS = """
from onnxsmith.runtime_library import onnxruntime
print("onnxruntime", onnxruntime.__version__, "has", *onnxruntime.get_available_providers())
"""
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


def pip(*arguments):
    options = ("--quiet", "--disable-pip-version-check")
    # Run from the checkout, since pip misreads some paths.
    if call(PYTHON, "-m", "pip", *options, *arguments, cwd=ROOT):
        sys.exit("The installation failed; pip's reason is above.")


def package_name(requirement):
    return re.match(r"[\w.-]*", requirement)[0]


def requirements(extra):
    """Those of pyproject.toml, with the chosen build of onnxruntime in place of the plain one."""
    import tomllib

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    listed = project["dependencies"] + (project["optional-dependencies"][extra] if extra else [])
    if not RUNTIME.exists():
        return listed
    return [RUNTIME.read_text(), *(each for each in listed if package_name(each) != "onnxruntime")]


def constraints():
    """pins.txt, less what this system cannot have; or the lowest versions that we support."""
    floors = (re.match(r"([\w.-]+)>=([\d.]+)", each) for each in requirements(""))
    lowered = {floor[1]: f"{floor[1]}=={floor[2]}" for floor in floors if floor}
    if not os.environ.get("ONNXSMITH_LOWEST"):
        mac_version, _, machine = platform.mac_ver()
        is_old_mac = mac_version and (machine != "arm64" or int(mac_version.split(".")[0]) < 14)
        lowered = {name: "" for name in NOT_FOR_OLD_MACS if is_old_mac}
    dropped = {name.replace("_", "-").lower() for name in lowered}
    dropped |= {"shiboken6"} if "pyside6-essentials" in dropped else set()
    pins = PINS.read_text(encoding="utf-8").splitlines()
    kept = (pin for pin in pins if package_name(pin).replace("_", "-").lower() not in dropped)
    return "\n".join([*kept, *lowered.values()])


def install(extra=""):
    """Does nothing once these pins are installed for this checkout."""
    pins = constraints()
    wanted = pins.encode() + (ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT)
    digest = hashlib.sha256(wanted).hexdigest()
    stamp = VENV / f"installed-{extra or 'run'}"
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == digest:
        return
    if not works(PYTHON, "-m", "pip", "--version"):
        make_venv()
    print("Installing the pinned packages. This is needed only once.", flush=True)
    CONSTRAINTS.write_text(pins, encoding="utf-8")
    pip("install", "-c", CONSTRAINTS, *requirements(extra))
    pip("install", "-c", CONSTRAINTS, "--no-deps", "-e", ".")
    # As pip does for an ordinary install. Where Python may not cache, each start would compile.
    call(PYTHON, "-m", "compileall", "-q", ROOT / "editor")
    for each in (stamp, VENV / "installed-run"):
        each.write_text(digest)


def runtime(arguments):
    """The builds install the same files, so the old one must go before the new one comes."""
    if len(arguments) != 1 or not package_name(arguments[0]).startswith("onnxruntime"):
        sys.exit("Name one build, such as onnxruntime-gpu, or onnxruntime for the usual one.")
    install()
    (build,) = arguments
    pip("install", "-c", CONSTRAINTS, "--dry-run", build)  # so that a wrong name changes nothing
    old = RUNTIME.read_text() if RUNTIME.exists() else "onnxruntime"
    for stamp in VENV.glob("installed-*"):
        stamp.unlink()
    pip("uninstall", "--yes", package_name(old))
    RUNTIME.write_text(build)
    install()
    return call(PYTHON, "-P", "-c", LIST_PROVIDERS)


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
    commands = {each.__name__: each for each in (run, test, lint, bundle, runtime)}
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
