include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Before 1.0, a minor release may change the binary interface.
set_target_properties(inspan PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
install(TARGETS inspan EXPORT inspan INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/inspan TYPE INCLUDE)

# The library's own dependencies are private, so the list of targets is the whole package file.
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/inspan)
install(EXPORT inspan NAMESPACE inspan:: FILE inspanConfig.cmake DESTINATION ${package})
write_basic_package_version_file(inspanConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/inspanConfigVersion.cmake DESTINATION ${package})

if(INSPAN_COMMAND)
  file(RELATIVE_PATH to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(inspan_cli PROPERTIES INSTALL_RPATH $ORIGIN/${to_library})
  install(TARGETS inspan_cli)
endif()
