# The readers and writers of files under libFuzzer, which needs Clang. scripts/fuzz builds and runs it.
cmake_minimum_required(VERSION 4.4)
set(CMAKE_CXX_FLAGS_INIT "-O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all")
project(inspan_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(fmt REQUIRED)
set(root ${CMAKE_CURRENT_SOURCE_DIR}/../..)
file(GLOB base_sources ${root}/src/base/*.cpp)
add_executable(inspan files_fuzzer.cpp ${base_sources})
include(${root}/src/io/io.cmake)
target_include_directories(inspan PRIVATE ${root}/include ${root}/src)
target_link_libraries(inspan PRIVATE fmt::fmt)
target_link_options(inspan PRIVATE -fsanitize=fuzzer)
# These need the engine.
list(FILTER io_sources INCLUDE REGEX "/(arrays|thermal/(heat_map|vtk|writer)).cpp")
set_source_files_properties(${io_sources} PROPERTIES HEADER_FILE_ONLY ON)
