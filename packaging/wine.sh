#!/usr/bin/env bash
# Runs a command of dev.py on a Windows Python under Wine. Made for Wine 8, as in Debian 12.
#
#   packaging/wine.sh test [ARGUMENTS]    the tests
#   packaging/wine.sh run [FILE]          the editor
#
# It needs micromamba, and Debian's wine, wine64, fonts-wine, fonts-dejavu-core, binutils and xvfb.
# Everything goes into build/wine, or the folder that ONNXSMITH_WINE names.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
home=${ONNXSMITH_WINE:-$root/build/wine}
[ -n "${DISPLAY:-}" ] || exec xvfb-run -a -s '-screen 0 1600x1000x24' "$0" "$@"

export WINEPREFIX=$home/prefix WINEDEBUG=-all LANG=C.UTF-8
# NumPy needs Microsoft's ucrtbase. With a debugger, a crash would wait for ever.
native=mscms,ucrtbase,msvcp140,msvcp140_1,msvcp140_2,msvcp140_atomic_wait,vcruntime140,vcruntime140_1,concrt140
export WINEDLLOVERRIDES="mscoree=;mshtml=;winemenubuilder.exe=d;winedbg.exe=d;$native=n,b"
export WINEPATH="Z:$home/python;Z:$home/python/Library/bin" ONNXSMITH_VENV=Z:$home/venv
export PIP_NO_INDEX=1 PIP_FIND_LINKS=Z:$home/wheels
# Wine passes a QT_ variable on only under this prefix.
WINEQT_QPA_FONTDIR=Z:$(dirname "$(fc-match -f '%{file}' 'DejaVu Sans')")
export WINEQT_QPA_FONTDIR

make_dll() { ld -m i386pep --shared -e 0 -o "python/$1.dll" "$1.def" "${@:2}"; }

set_up() {
    micromamba create -y -q -p "$home/python" --platform win-64 -c conda-forge python=3.12
    micromamba create -y -q -p "$home/icu" --platform win-64 -c conda-forge icu=78
    rm -rf python/lib # a lower-case duplicate of Lib

    # Wine 8 aborts in the WMI query of `platform`, and in the CopyFile2 of `shutil`.
    rm python/DLLs/_wmi.pyd
    sed -i 's/hasattr(_winapi, "CopyFile2")/False/' python/Lib/shutil.py

    # Qt needs Windows' own icuuc.dll, whose functions have no version in their names.
    cp icu/Library/bin/icu{uc,dt}78.dll python/
    {
        printf '%s\n' 'LIBRARY icuuc.dll' EXPORTS
        objdump -p python/icuuc78.dll | sed -nE 's/.*\] (ucnv_\w+)_78$/\1 = icuuc78.\1_78/p'
    } >icuuc.def
    make_dll icuuc

    # WcsCreateIccProfile aborts, and Qt then has no screen. Let the colour calls return 0.
    local calls=(GetColorProfileFromHandle CloseColorProfile WcsCreateIccProfile OpenColorProfileW)
    {
        for call in "${calls[@]}"; do echo ".globl $call; $call:"; done
        echo 'xor %eax,%eax; ret'
    } | as -o stub.o
    objcopy -O pe-x86-64 stub.o stub.obj
    printf '%s\n' 'LIBRARY mscms.dll' EXPORTS "${calls[@]}" >mscms.def
    make_dll mscms stub.obj

    # Rust's random numbers, in the tokenizers package, come from a library that Wine 8 lacks.
    printf '%s\n' 'LIBRARY bcryptprimitives.dll' EXPORTS 'ProcessPrng = advapi32.SystemFunction036' \
        >bcryptprimitives.def
    make_dll bcryptprimitives

    mkdir -p prefix
    { wineboot -i && wine winecfg -v win10 && wineserver -k; } >/dev/null 2>&1 </dev/null
    touch ready
}

# By this system's pip, which has the user's settings and certificates.
download_wheels() {
    env -u PIP_NO_INDEX -u PIP_FIND_LINKS python3 -m pip download -q -d wheels --only-binary=:all: \
        --platform win_amd64 --python-version 3.12 -r "$root/packaging/pins.txt" colorama editables
    cp "$root/packaging/pins.txt" wheels/
}

mkdir -p "$home"
(
    cd "$home"
    [ -e ready ] || set_up
    cmp -s "$root/packaging/pins.txt" wheels/pins.txt || download_wheels
)

# Started apart, or Wine's services would inherit the pipes below and keep them open.
{ wineserver -p && wine cmd /c exit; } >/dev/null 2>&1 </dev/null || true
trap 'wineserver -k' EXIT
# Pipes on all three streams: redirected to a file, Python fails with WinError 6.
true | "$(dpkg -L wine64 | grep '/wine/wine64$')" "$home/python/python.exe" -u \
    "Z:$root/packaging/dev.py" "$@" 2>&1 | cat
