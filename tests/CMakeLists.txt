find_package(GTest REQUIRED)

# One program for each folder of tests.
function(inspan_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  target_include_directories(${folder}_tests PRIVATE . ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${folder}_tests PRIVATE -O1)
  target_link_libraries(${folder}_tests PRIVATE inspan fmt::fmt GTest::gmock GTest::gtest_main)
  add_test(NAME ${folder} COMMAND ${folder}_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${folder} PROPERTIES ENVIRONMENT "INSPAN_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
endfunction()

inspan_tests(engine)
inspan_tests(maths)
inspan_tests(solvers)
inspan_tests(io)
inspan_tests(properties)

# Fibres confuse the sanitizers, and the simulation has no threads of its own to check.
if(NOT INSPAN_SANITIZE)
  set(simulated ${CMAKE_CURRENT_BINARY_DIR}/simulated_cuda)
  add_library(simulated_cuda SHARED simulated_cuda/driver.cpp)
  set_target_properties(simulated_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${simulated})
  target_include_directories(simulated_cuda PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(simulated_cuda PRIVATE HOST_COMPILER="${CMAKE_CXX_COMPILER}"
    KERNEL_SHIM="${CMAKE_CURRENT_SOURCE_DIR}/simulated_cuda/kernel_shim.hpp")
  target_link_libraries(simulated_cuda PRIVATE inspan fmt::fmt)
  add_custom_command(TARGET simulated_cuda POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink libcuda.so.1 ${simulated}/libnvrtc.so.12)
  add_test(NAME simulated_gpu COMMAND properties_tests --gtest_filter=*OnGpu*)
  add_test(NAME simulated_gpu_streams COMMAND engine_tests --gtest_filter=On/Streams.*cuda*)
  set_tests_properties(simulated_gpu simulated_gpu_streams PROPERTIES ENVIRONMENT
    "INSPAN_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache;LD_LIBRARY_PATH=${simulated};INSPAN_TEST_SEEDS=16")
endif()
