# The engine and its property tests alone, for a cross compiler: it needs no Arm builds of any library.
cmake_minimum_required(VERSION 4.4)
project(inspan_arm LANGUAGES CXX)

set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(root ${CMAKE_CURRENT_SOURCE_DIR}/../..)
set(googletest /usr/src/googletest/googletest)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${root}/src/*.cpp ${root}/tests/properties/*.cpp)
list(FILTER sources EXCLUDE REGEX "/src/(io|solvers)/")

add_executable(properties_tests ${sources} ${googletest}/src/gtest-all.cc ${googletest}/src/gtest_main.cc)
target_compile_features(properties_tests PRIVATE cxx_std_23)
target_compile_options(properties_tests PRIVATE -ffp-contract=off -Wno-psabi)
target_compile_definitions(properties_tests PRIVATE FMT_HEADER_ONLY)
target_include_directories(properties_tests PRIVATE ${root}/include ${root}/src ${googletest} ${googletest}/include)
# After the cross compiler's own headers.
target_compile_options(properties_tests PRIVATE -idirafter /usr/include)
