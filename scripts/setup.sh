# shellcheck shell=bash
# What the scripts and .ci/run share: installing what is missing, and building.
# Source it from the repository's root.

say() { printf '%s\n' "$*" >&2; }

die() {
    say "${0##*/}: $*"
    exit 2
}

# Asks for the thing itself, not for its package, so that one installed in any other way counts.
is_installed() {
    case $1 in
    build-essential) command -v cc && command -v c++ ;;
    make) command -v make || command -v ninja ;;
    gcc) command -v cc ;;
    libc6-dev) cc -E -include stdio.h - </dev/null ;;
    ca-certificates) test -e /etc/ssl/certs/ca-certificates.crt || ! command -v apt-get ;;
    dpkg-dev) command -v dpkg-shlibdeps ;;
    groff-base) command -v groff ;;
    iproute2) command -v ip ;;
    ninja-build) command -v ninja ;;
    openmpi-bin) command -v mpirun ;;
    libopenmpi-dev) command -v mpicc && pkg-config --exists ompi-c ;;
    libcurl4-openssl-dev) pkg-config --exists libcurl ;;
    libjansson-dev) pkg-config --exists jansson ;;
    libunistring-dev) cc -E -include uniconv.h - </dev/null ;;
    libcsv-dev) cc -E -include csv.h - </dev/null ;;
    libopenblas-dev) pkg-config --exists openblas ;;
    libcmocka-dev) pkg-config --exists cmocka ;;
    libjpeg-dev | libpng-dev | libexif-dev) pkg-config --exists "${1%-dev}" ;;
    python3-pytest) python3 -c 'import pytest' || /usr/bin/python3 -c 'import pytest' ;;
    python3-pytest-benchmark) python3 -c 'import pytest_benchmark' || /usr/bin/python3 -c 'import pytest_benchmark' ;;
    python3-venv) python3 -c 'import ensurepip' ;;
    python3-dev) test -e "$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ;;
    lib*) dpkg-query --show --showformat '${Status}' "$1" | grep -q ' installed' ;;
    *) command -v "$1" ;;
    esac >/dev/null 2>&1
}

# install_packages DEBIAN_PACKAGE...: says which are missing, then installs those.
install_packages() {
    local package missing=() as_root=()
    for package; do is_installed "$package" || missing+=("$package"); done
    ((${#missing[@]})) || return 0
    if [[ ${RELSPEED_NO_INSTALL:-} ]] || ! command -v apt-get >/dev/null; then
        say "Missing, by Debian's names: ${missing[*]}. Going on without them."
        return 0
    fi
    if ((EUID)); then
        command -v sudo >/dev/null || die "ask an administrator to run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    say "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
    "${as_root[@]}" apt-get -qq update >&2 || say "The package lists could not all be updated; trying those at hand."
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >&2 ||
        die "could not install ${missing[*]}; install them yourself, or set RELSPEED_NO_INSTALL=1 to go on without"
}

# install_for_reporter [DEBIAN_PACKAGE...]: what a build of relspeed alone needs, and these.
install_for_reporter() {
    install_packages gcc libc6-dev cmake make pkg-config git ca-certificates libjansson-dev libcurl4-openssl-dev \
        libcsv-dev libunistring-dev "$@"
}

install_for_build() {
    install_for_reporter build-essential ninja-build \
        libopenblas-dev libjpeg-dev libpng-dev libexif-dev openmpi-bin libopenmpi-dev
}

# install_python FOLDER REQUIREMENT...: a virtual environment that holds these.
install_python() {
    local folder=$1
    shift
    [[ -f $folder/installed && $(<"$folder/installed") == "$*" ]] && return 0
    install_packages python3-venv
    say "Installing with pip into $folder: $*"
    python3 -m venv "$folder"
    local quiet=(--quiet)
    [[ -t 2 ]] && quiet=()
    "$folder/bin/pip" install --disable-pip-version-check "${quiet[@]}" "$@" >&2 || die "pip could not install $*"
    echo "$*" >"$folder/installed"
}

# build FOLDER [CMAKE_OPTION...]: quiet unless it fails, but for a line of progress on a terminal.
build() {
    local folder=$1 log
    shift
    say "Building in $folder"
    if command -v ninja >/dev/null; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
    log=$(cmake -S . -B "$folder" "$@" 2>&1) || die "cmake failed:"$'\n'"$log"
    if [[ -t 2 ]]; then
        cmake --build "$folder" --parallel "$(nproc)" >&2 || die "the build failed"
    else
        log=$(cmake --build "$folder" --parallel "$(nproc)" 2>&1) || die "the build failed:"$'\n'"$log"
    fi
}
