# Usage: cmake -DROOT=CHECKOUT -P check_exports.cmake
# A function that a public header declares without defining it needs HEED_API, or a shared build would hide it.
cmake_minimum_required(VERSION 3.21)
file(GLOB_RECURSE headers RELATIVE ${ROOT} ${ROOT}/include/*.hpp)
foreach(header IN LISTS headers)
  file(READ ${ROOT}/${header} text)
  string(REGEX REPLACE " *//[^\n]*" "" text "${text}")
  string(REPLACE "{}" "" text "${text}")
  string(REPLACE ";" "@" text "${text}")  # which would cut CMake's lists
  string(REGEX MATCHALL "\n[A-Za-z[][^@{}]*\\)@" declarations "${text}")
  list(FILTER declarations EXCLUDE REGEX "HEED_(MODEL_)?API|^\n(static_assert|template|using|inline) ?")
  foreach(declaration IN LISTS declarations)
    message(SEND_ERROR "${header} lacks HEED_API in:${declaration}")
  endforeach()
endforeach()
