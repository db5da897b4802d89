include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pipeplan)

install(TARGETS pipeplan pipeplan_command EXPORT pipeplan-targets)
install(DIRECTORY include/pipeplan TYPE INCLUDE)
install(DIRECTORY schemas DESTINATION ${CMAKE_INSTALL_DATADIR}/pipeplan)
install(EXPORT pipeplan-targets NAMESPACE pipeplan:: DESTINATION ${package_folder})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/pipeplan-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/pipeplan-config.cmake ${PROJECT_BINARY_DIR}/pipeplan-config-version.cmake
        DESTINATION ${package_folder})
