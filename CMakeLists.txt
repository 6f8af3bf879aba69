cmake_minimum_required(VERSION 3.22)
project(inspan VERSION 0.1.0 LANGUAGES CXX)

option(INSPAN_TESTS "Build the tests, the examples and the benchmark" OFF)
set(INSPAN_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# Equal bits depend on the compiler never fusing a multiply and an add by itself.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno)
if(INSPAN_SANITIZE)
  add_compile_options(-fsanitize=${INSPAN_SANITIZE} -fno-sanitize-recover=all -g1 -O1)
  add_link_options(-fsanitize=${INSPAN_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)

add_library(inspan SHARED)
add_library(inspan::inspan ALIAS inspan)
target_compile_features(inspan PUBLIC cxx_std_20)
target_include_directories(inspan PUBLIC include PRIVATE src)
target_compile_options(inspan PRIVATE -fno-semantic-interposition)
target_link_options(inspan PRIVATE -Wl,-Bsymbolic-functions)
target_link_libraries(inspan PRIVATE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

include(src/engine.cmake)
include(src/solvers/solvers.cmake OPTIONAL)
include(src/io/io.cmake OPTIONAL)
include(cli/cli.cmake OPTIONAL)

if(INSPAN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
