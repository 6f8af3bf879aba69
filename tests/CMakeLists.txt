find_package(GTest REQUIRED)

# add_run(NAME FOLDER FILTER [VARIABLE=VALUE...])
function(add_run name folder filter)
  add_test(NAME ${name} COMMAND ${folder}_tests --gtest_filter=${filter} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  # PoCL would compile each kernel again for the size of its work-groups.
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "INSPAN_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache;POCL_WORK_GROUP_SPECIALIZATION=0;${ARGN}")
endfunction()

# One program for each folder of tests. PoCL takes a minute over the workloads, which scripts/test --intel runs.
function(inspan_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  target_include_directories(${folder}_tests PRIVATE . ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(${folder}_tests SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
  target_compile_options(${folder}_tests PRIVATE -O1)
  target_link_libraries(${folder}_tests PRIVATE inspan fmt::fmt GTest::gmock GTest::gtest_main)
  inspan_join_sources(${folder}_tests)
  add_run(${folder} ${folder} "-*OnOpenCl*:*OnRanks*:On/Workloads.*opencl*")
endfunction()

inspan_tests(engine)
inspan_tests(maths)
inspan_tests(solvers)
inspan_tests(io)
inspan_tests(properties)

# add_ranks(RANKS FOLDER FILTER [VARIABLE=VALUE...])
function(add_ranks ranks folder filter)
  set(name ${folder}_on_${ranks}_ranks)
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/mpirun ${ranks} $<TARGET_FILE:${folder}_tests> --gtest_filter=${filter}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600
    ENVIRONMENT "INSPAN_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache;${ARGN}")
endfunction()

add_ranks(3 properties *OnRanks* INSPAN_TEST_SEEDS=12)
add_ranks(3 engine On/Maps.*/interpreter:On/Workloads.*/cpu_interpreter_cpu:On/Indexing.*/interpreter:Team/VCycleOn.*/cpu)
# Its kernels are then in the cache. Otherwise each rank would compile them.
set_tests_properties(engine_on_3_ranks PROPERTIES DEPENDS engine)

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
  add_run(simulated_gpu properties *OnGpu* LD_LIBRARY_PATH=${simulated} INSPAN_TEST_SEEDS=12)
  add_run(simulated_gpu_models solvers *Tv*/Cuda:*Masked*/Cuda:*Learned*/Cuda LD_LIBRARY_PATH=${simulated})
  add_run(simulated_gpu_streams engine On/Streams.*cuda*:On/Products.*/cuda0:On/Indexing.*/*cuda*:On/Maps.*cuda*:On/Workloads.*cuda* LD_LIBRARY_PATH=${simulated})

  # The drivers' compilers are slow, so these take a seed for each way of working.
  add_run(opencl properties *OnOpenCl* INSPAN_TEST_SEEDS=5)
  find_library(OCLGRIND_ICD oclgrind-rt-icd PATH_SUFFIXES oclgrind)
  if(OCLGRIND_ICD)
    file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/oclgrind/oclgrind.icd ${OCLGRIND_ICD})
  endif()
  set(oclgrind OCL_ICD_VENDORS=${CMAKE_CURRENT_BINARY_DIR}/oclgrind/ OCLGRIND_DATA_RACES=1 OCLGRIND_CHECK_API=1)
  add_run(oclgrind properties *OnOpenCl*-*/3 INSPAN_TEST_SEEDS=5 ${oclgrind})
  # Oclgrind 21.10 gets an optimised vector of equal truth values wrong.
  add_run(oclgrind_fpga properties *OnOpenCl/3 OCLGRIND_BUILD_OPTIONS=-cl-opt-disable ${oclgrind})
  add_run(oclgrind_maps engine On/Maps.*opencl* ${oclgrind})
  # It exits with 0 after a report.
  set_tests_properties(oclgrind oclgrind_fpga oclgrind_maps PROPERTIES
    FAIL_REGULAR_EXPRESSION "Kernel: ;OCLGRIND FATAL;runtime error detected")
endif()
