#!/bin/sh
# Usage: check_layout_flags.sh SOURCE COMPILER [ARGUMENT...]
# Under a flag that changes the layout of standard types, a user's program must work, or fail to build with the flag's
# name in the message. The arguments link it with the library.
set -eu
source=$1 compiler=$2
shift 2
for flag in -D_GLIBCXX_DEBUG -D_GLIBCXX_USE_CXX11_ABI=0; do
  name=${flag#-D}
  if "$compiler" -std=c++17 "$flag" "$source" "$@" -o layout_flags >layout_flags.log 2>&1; then
    ./layout_flags
  elif ! grep -q "${name%=*}" layout_flags.log; then
    cat layout_flags.log
    exit 1
  fi
done
