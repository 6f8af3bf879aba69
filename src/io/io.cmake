find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(BZip2 REQUIRED)
find_package(pugixml REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)
# Debian's package files for these two name programs that it does not install with them.
find_path(NIFTI_INCLUDE_DIR nifti2_io.h PATH_SUFFIXES nifti REQUIRED)
find_library(NIFTI_LIBRARY nifti2 REQUIRED)
find_path(TEEM_INCLUDE_DIR teem/nrrd.h REQUIRED)
find_library(TEEM_LIBRARY teem REQUIRED)

file(GLOB_RECURSE io_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
target_sources(inspan PRIVATE ${io_sources})
target_include_directories(inspan SYSTEM PRIVATE ${NIFTI_INCLUDE_DIR} ${TEEM_INCLUDE_DIR})
target_link_libraries(inspan PRIVATE PNG::PNG JPEG::JPEG TIFF::TIFF BZip2::BZip2 pugixml::pugixml
  nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus ${NIFTI_LIBRARY} ${TEEM_LIBRARY})
# Their loops over samples have to vectorise.
set_source_files_properties(src/io/image.cpp src/io/sample.cpp src/io/arrays.cpp src/io/png.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-fno-trapping-math")
set_source_files_properties(src/io/tiff/shaped.cpp PROPERTIES COMPILE_OPTIONS -O0)
# Their libraries define macros with common names.
set_source_files_properties(src/io/jpeg.cpp src/io/nifti.cpp src/io/nrrd.cpp src/io/png.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)
