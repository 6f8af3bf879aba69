find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# The build folder holds a package that can be imported.
set(package ${CMAKE_CURRENT_BINARY_DIR}/inspan)
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/inspan inspan/*.py inspan/py.typed)
foreach(module ${modules})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/inspan/${module} ${package}/${module} SYMBOLIC)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS core/*.cpp)
nanobind_add_module(_core STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_compile_definitions(_core PRIVATE INSPAN_VERSION="${PROJECT_VERSION}")
inspan_join_sources(_core)
target_link_libraries(_core PRIVATE inspan fmt::fmt)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
nanobind_add_stub(core_stub MODULE _core OUTPUT ${package}/_core.pyi PYTHON_PATH ${package} DEPENDS _core)

if(SKBUILD)
  # GCC's own C++ library is newer than a wheel may ask for, so each part has a private copy.
  foreach(target _core inspan inspan_cli)
    target_link_options(${target} PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
  endforeach()
  set_target_properties(_core inspan_cli PROPERTIES INSTALL_RPATH $ORIGIN)
  # Where NVIDIA's wheels put NVRTC, for CUDA 12 and 13.
  set_target_properties(inspan PROPERTIES INSTALL_RPATH "$ORIGIN/../nvidia/cuda_nvrtc/lib;$ORIGIN/../nvidia/cu13/lib")
  install(TARGETS _core inspan inspan_cli DESTINATION inspan)
  install(FILES ${package}/_core.pyi DESTINATION inspan)
  install(FILES _inspan_command.py DESTINATION .)
endif()
