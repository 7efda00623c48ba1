#!/usr/bin/env bash
# Usage: check.sh [cpack] [fetch_content] [conan] [vcpkg] [vcpkg_cache]
# Makes each package, and runs tests/consumer against it, outside the checkout. Needs Debian with heed's dependencies,
# and for the last three, conan and vcpkg on PATH, and VCPKG_ROOT. It installs nothing, and uses no network.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -R "$root/tests/consumer" consumer

quietly() { "$@" >log 2>&1 || { tail -n 60 log && false; }; }

# consume DIRECTORY PROGRAMS [CMAKE_ARGUMENT...]
consume() {
  quietly cmake -S consumer -B "$1" -DCMAKE_BUILD_TYPE=Release "${@:3}"
  quietly cmake --build "$1"
  quietly ctest --test-dir "$1"
  grep -q "out of $2$" log
  echo "$1: $2 programs ran"
}

check_cpack() {
  quietly "$root/run" build
  quietly cpack --config "$root/build/CPackConfig.cmake" -B packages
  dpkg-deb --field packages/heed_*.deb Depends | grep -q 'libeigen3-dev.*libutf8proc-dev.*libsentencepiece-dev.*libstdc++'
  dpkg-deb --extract packages/heed_*.deb deb
  deb/usr/bin/attend "$root/examples/sample.json" >/dev/null
  consume from_deb 7 -DCMAKE_PREFIX_PATH="$work/deb/usr"

  mkdir tarball && tar --extract --file packages/heed-*.tar.gz --strip-components=1 --directory tarball
  local without_utf8proc=(-DCMAKE_PREFIX_PATH="$work/tarball" -DHEED_UTF8PROC_LIBRARY=OFF)
  consume from_tarball 5 "${without_utf8proc[@]}" -DHEED_COMPONENTS=transformer
  for lack in {seq2seq,text}' needs the library utf8proc' 'vision is not installed'; do
    if cmake -S consumer -B lacking "${without_utf8proc[@]}" -DHEED_COMPONENTS="${lack%% *}" >log 2>&1; then false; fi
    grep -q "$lack" log
  done
}

check_fetch_content() {
  git clone --quiet --bare "$root" repository
  git -C repository branch --force --quiet tested HEAD
  consume from_git 6 -DHEED_GIT_URL="file://$work/repository" -DHEED_GIT_TAG=tested -DHEED_BUILD_TEXT=ON
}

check_conan() {
  export CONAN_HOME=$work/conan
  quietly conan profile detect
  for library in eigen/3.4.0 nlohmann_json/3.11.2 utf8proc/2.8.0; do
    quietly conan export-pkg "$root/tests/packages/installed_library.py" --name "${library%/*}" --version "${library#*/}" \
      --no-remote --output-folder "$work/exported"
  done
  quietly conan create "$root" --no-remote -o 'heed/*:text=True' -o 'heed/*:seq2seq=True' \
    -c "tools.cmake.cmake_layout:test_folder=$work/from_conan"
  grep -q 'out of 7$' log
  echo "from_conan: 7 programs ran"

  local msvc=(-s os=Windows -s compiler=msvc -s compiler.version=193 -s compiler.runtime=dynamic -s compiler.cppstd=20)
  conan graph info "$root" --no-remote "${msvc[@]}" -o 'heed/*:shared=True' -o 'heed/*:io=True' >log 2>&1
  grep -q "only heed's core links as a DLL" log
}

# vcpkg_install PORT [ARGUMENT...] installs ./vcpkg.json. Empty ports stand for the libraries that Debian installed.
vcpkg_install() {
  for library in eigen3 nlohmann-json pcre2 pkgconf sentencepiece utf8proc; do
    mkdir -p ports/$library
    echo "{\"name\": \"$library\", \"version\": \"0\"}" >ports/$library/vcpkg.json
    echo 'set(VCPKG_POLICY_EMPTY_PACKAGE enabled)' >ports/$library/portfile.cmake
  done
  VCPKG_FORCE_SYSTEM_BINARIES=1 VCPKG_DEFAULT_TRIPLET=x64-linux-release vcpkg install --host-triplet x64-linux-release \
    --overlay-ports=ports --overlay-ports="$1" --disable-metrics --binarysource="clear;files,$PWD/cache,readwrite" \
    --x-asset-sources=x-block-origin --x-install-root=installed --x-buildtrees-root=trees --x-packages-root=staged \
    --downloads-root=downloads --enforce-port-checks "${@:2}"
}

check_vcpkg() {
  mkdir port && git -C "$root" ls-files -z | tar --create --null --directory "$root" --files-from - | tar --extract --directory port
  quietly vcpkg format-manifest port/vcpkg.json && cmp "$root/vcpkg.json" port/vcpkg.json

  echo '{"dependencies": [{"name": "heed", "features": ["text", "seq2seq"]}]}' >vcpkg.json
  quietly vcpkg_install port
  consume from_vcpkg 7 -DCMAKE_PREFIX_PATH="$work/installed/x64-linux-release" -DHEED_COMPONENTS='text;seq2seq'
  grep -qF "set(PACKAGE_VERSION $(grep -oP '"version": \K"[^"]*"' "$root/vcpkg.json"))" \
    installed/*/share/heed/heed-config-version.cmake

  echo >>port/src/attention/forward.cpp
  quietly vcpkg_install port --dry-run
  grep -q 'will be rebuilt' log

  # This triplet describes MSVC's DLLs. It names a toolchain, as vcpkg would otherwise look for Visual Studio.
  mkdir triplets
  printf 'set(VCPKG_%s)\n' 'TARGET_ARCHITECTURE x64' {CRT,LIBRARY}'_LINKAGE dynamic' \
    "CHAINLOAD_TOOLCHAIN_FILE $VCPKG_ROOT/scripts/toolchains/linux.cmake" >triplets/msvc-dll.cmake
  if vcpkg_install port --overlay-triplets=triplets --triplet msvc-dll --dry-run >log 2>&1; then false; fi
  grep -q 'heed.*is only supported on' log
}

# vcpkg must reuse a build of the same sources, and of no others. Versions before July 2023 never reuse one of a port with
# over 100 files, so heed's portfile builds a project of one header here.
check_vcpkg_cache() (
  mkdir -p caching/port/include/heed && cd caching
  cp "$root"/{portfile.cmake,vcpkg.json,LICENSE} port
  touch port/heed-config.cmake
  printf '%s\n' 'cmake_minimum_required(VERSION 3.21)' 'project(heed NONE)' 'install(DIRECTORY include/heed TYPE INCLUDE)' \
    'install(FILES heed-config.cmake DESTINATION lib/cmake/heed)' 'install(FILES LICENSE DESTINATION lib)' >port/CMakeLists.txt
  echo '{"dependencies": ["heed"]}' >vcpkg.json

  # install_afresh HEADER_TEXT BUILDS
  install_afresh() {
    echo "$1" >port/include/heed/heed.hpp
    rm -rf installed staged
    quietly vcpkg_install port
    cmp {port,installed/x64-linux-release}/include/heed/heed.hpp
    [[ $(grep -c '^Building heed' log) == "$2" ]]
  }
  install_afresh first 1
  install_afresh first 0
  install_afresh second 1
  echo "vcpkg built the port again when a source changed, and only then"
)

[[ $# -gt 0 ]] || set -- cpack fetch_content conan vcpkg vcpkg_cache
for package; do "check_$package"; done
