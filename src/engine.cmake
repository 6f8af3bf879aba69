file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS
  src/base/*.cpp src/ir/*.cpp src/lower/*.cpp src/emit/*.cpp src/device/*.cpp src/plan/*.cpp src/runtime/*.cpp)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(OPENCL_INCLUDE_DIR CL/cl.h REQUIRED)
target_sources(inspan PRIVATE ${engine_sources})
target_include_directories(inspan SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR} ${OPENCL_INCLUDE_DIR})
# The interpreter's loops, the exact sum and the scan are the only host code that has to vectorise.
set_source_files_properties(src/ir/evaluate.cpp src/ir/accumulator.cpp src/device/interpreter/multiply.cpp
  src/device/cpu/map/scan.cpp src/device/cpu/map/interpreter.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-fno-trapping-math;-fopenmp-simd;-Wno-psabi")
