# Shared by the scripts beside it. Everything here prints to standard error only.
# shellcheck shell=bash

root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd -P)
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
# GCC 16 and CMake 4.4 must be on the PATH. Debian's own are older.
build_packages=(ninja-build libfmt-dev libxxhash-dev libpng-dev libcli11-dev nlohmann-json3-dev
  opencl-c-headers libtiff-dev libjpeg-dev libbz2-dev libpugixml-dev libnifti2-dev libznz-dev libteem-dev
  libtomlplusplus-dev libmuparser-dev)
python_packages=(python3 python3-dev python3-venv)
venv=$root/build/venv
# Python sets a locale where there is none, and the builds that it starts would then miss the cache.
export CCACHE_SLOPPINESS=locale

# install_packages NAME...
# Where there is no apt this does nothing, and CMake names what is missing.
install_packages() {
  command -v apt-get >/dev/null || return 0
  local installed package missing=() as_root=()
  installed=$(dpkg-query --show --showformat=' ${Package}=${db:Status-Status} ' "$@" 2>/dev/null || true)
  for package in "$@"; do
    [[ $installed == *" $package=installed "* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  echo "Installing ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  # One broken source must not stop the install, which fails by itself if it lacks a package.
  "${as_root[@]}" apt-get -qq update || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -o DPkg::Lock::Timeout=120 install --no-install-recommends "${missing[@]}"
} </dev/null >&2

install_venv() {
  cmp -s "$root/scripts/requirements.txt" "$venv/requirements.txt" && return 0
  python3 -m venv --clear "$venv"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$root/scripts/requirements.txt"
  cp "$root/scripts/requirements.txt" "$venv"
} >&2

# configure FOLDER [CMAKE_OPTION...]
# With no options, a folder that is configured already is left as it is.
configure() {
  local folder=$1 launcher
  shift
  # A folder that was copied with the checkout would go on building the sources at the old place.
  grep -qsxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$folder/CMakeCache.txt" ||
    rm -f "$folder/CMakeCache.txt" "$folder/cmake_install.cmake"
  [[ $# == 0 && -f $folder/cmake_install.cmake ]] && return 0
  launcher=$(command -v ccache || true)
  CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$folder" --log-level=WARNING -DCMAKE_CXX_COMPILER_LAUNCHER="$launcher" "$@"
}

# build FOLDER TARGET [CMAKE_OPTION...]
# Silent if the target is up to date. Scripts that start together take turns.
build() (
  local folder=$1 target=$2
  shift 2
  mkdir -p "$folder"
  exec 9>"$folder/.lock"
  flock 9
  configure "$folder" "$@"
  cmake --build "$folder" --target "$target" --parallel "$jobs" 9>&- |
    sed -u -e '/Re-checking globbed directories/d' -e '/^ninja: no work to do/d'
) </dev/null >&2
