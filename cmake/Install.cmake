# What `cmake --install` gives: the component `server` is the program, and `development` is the CMake package.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS pullback COMPONENT server)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Pullback)

# Installs targets in an export set of their own, so that a user needs only its dependencies.
function(pullback_export part)
  foreach(name ${ARGN})
    get_target_property(exported pullback_${name} EXPORT_NAME)
    if(NOT exported)
      set_target_properties(pullback_${name} PROPERTIES EXPORT_NAME ${name})
    endif()
    install(TARGETS pullback_${name} EXPORT ${part} COMPONENT development)
  endforeach()
  install(EXPORT ${part} NAMESPACE Pullback:: DESTINATION ${package_folder} COMPONENT development)
endfunction()

target_include_directories(pullback_options INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(pullback_options INTERFACE $<INSTALL_INTERFACE:cxx_std_20>)
set_target_properties(pullback_cli PROPERTIES EXPORT_NAME files)
pullback_export(options options errors geometry)
pullback_export(client client proto)
pullback_export(core core autodiff)
pullback_export(files cli reader)

configure_file(cmake/PullbackConfig.cmake PullbackConfig.cmake COPYONLY)
write_basic_package_version_file(PullbackConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/PullbackConfig.cmake ${PROJECT_BINARY_DIR}/PullbackConfigVersion.cmake
        DESTINATION ${package_folder} COMPONENT development)

configure_file(cmake/InstallHeaders.cmake.in InstallHeaders.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/InstallHeaders.cmake COMPONENT development)
install(DIRECTORY proto/pullback ${PROJECT_BINARY_DIR}/generated/pullback DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}
        COMPONENT development FILES_MATCHING PATTERN *.proto PATTERN *.h)
