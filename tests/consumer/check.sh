#!/bin/sh
# Usage: check.sh [--quick] [CMAKE_ARGUMENT...]
# Builds and runs the project beside this script, outside the checkout, once for each way of getting heed.
# --quick takes only these ways: a copied header, add_subdirectory, and an installed static library.
set -eu
quick=false
if [ "${1:-}" = --quick ]; then
  quick=true
  shift
fi
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# A repository of the library as it stands, uncommitted changes included.
mkdir repository
cp -R "$root/CMakeLists.txt" "$root/LICENSE" "$root/cmake" "$root/include" "$root/src" repository
cp -R "$root/tests/consumer" consumer
git -C repository init --quiet --initial-branch=main
git -C repository add .
git -C repository -c user.name=test -c user.email=test@example.invalid commit --quiet --message=Snapshot

quietly() {
  "$@" >log 2>&1 || { cat log; exit 1; }
}

# build SOURCE_DIRECTORY BUILD_DIRECTORY [CMAKE_ARGUMENT...], with every dependency but Eigen out of reach
build() {
  source=$1 directory=$2
  shift 2
  quietly cmake -S "$source" -B "$directory" -DCMAKE_BUILD_TYPE=Release -DCMAKE_DISABLE_FIND_PACKAGE_doctest=ON \
    -DCMAKE_DISABLE_FIND_PACKAGE_CLI11=ON -DCMAKE_DISABLE_FIND_PACKAGE_nlohmann_json=ON \
    -DCMAKE_DISABLE_FIND_PACKAGE_utf8proc=ON "$@"
  quietly cmake --build "$directory"
}

consume() {
  build consumer "$@"
  printf '%s: ' "$1"
  "$1/consumer"
  quietly ctest --test-dir "$1"
}

mkdir -p copied/heed
cp "$root/include/heed/formula.hpp" copied/heed
c++ -std=c++17 -Wall -Wextra -Wconversion -Werror -Icopied -isystem /usr/include/eigen3 consumer/formula.cpp -o copied/formula
copied/formula

$quick || consume fetch_content "$@" -DHEED_GIT_URL="file://$work/repository" -DHEED_TARGETS=baseline
consume add_subdirectory "$@" -DHEED_DIRECTORY="$root" -DHEED_TARGETS=native -DWITHOUT_LAYERS=ON
if find add_subdirectory/heed/src/nn -name '*.o' | grep .; then
  echo "A project that links only heed::attention has built the layers." >&2
  exit 1
fi

# The shared library gets every instruction set, so that all that it could export is seen.
for kind in static shared; do
  shared=OFF targets=baseline
  [ $kind = static ] || shared=ON targets=all
  build "$root" library "$@" -DBUILD_SHARED_LIBS=$shared -DHEED_TARGETS=$targets -DHEED_BUILD_TESTS=OFF -DHEED_BUILD_EXAMPLES=OFF \
    -DHEED_BUILD_SEQ2SEQ=OFF -DCMAKE_INSTALL_PREFIX="$work/prefix"
  quietly cmake --install library
  if grep -rF --include='*.cmake' "$root/" prefix; then
    echo "The installed package refers to the checkout." >&2
    exit 1
  fi
  mv prefix "moved $kind"
  rm -rf library
  consume find_package_$kind -DCMAKE_PREFIX_PATH="$work/moved $kind"
  if $quick; then exit; fi
done
ldd find_package_shared/consumer | grep -q "moved shared/.*libheed"

# A static heed::seq2seq leaves its own dependencies to the user's linker.
build "$root" library "$@" -DHEED_BUILD_TESTS=OFF -DHEED_BUILD_EXAMPLES=OFF -DHEED_BUILD_TRANSFORMER=OFF \
  -DHEED_TARGETS=baseline -DCMAKE_DISABLE_FIND_PACKAGE_nlohmann_json=OFF -DCMAKE_DISABLE_FIND_PACKAGE_utf8proc=OFF
quietly cmake --install library --prefix "$work/with seq2seq"
consume find_package_seq2seq -DCMAKE_PREFIX_PATH="$work/with seq2seq"

# The shared libraries export nothing but functions that a header marks.
for library in "moved shared"/lib*/libheed.so "moved shared"/lib*/libheed_attention.so; do
  nm --dynamic --defined-only --demangle "$library" | cut -d' ' -f3-
done >exported
grep -q '^heed::attention\[' exported
while read -r symbol; do
  name=$(echo "$symbol" | sed -n 's/\[abi:[^]]*\]//g; s/(.*//; s/^heed::\(.*::\)\{0,1\}//p')
  if [ -z "$name" ] || ! grep -rqE "HEED_API( .*)? $name\(" "$root/include"; then
    echo "The shared library exports $symbol, which no header needs." >&2
    exit 1
  fi
done <exported
