# What scripts/package needs of the build: the server for the platform wheel, and the Debian package.

# The program without CUDA, from the same objects: with no_cuda.cc the linker needs nothing from pullback_cuda.
add_executable(pullback_cpu EXCLUDE_FROM_ALL cuda/no_cuda.cc $<TARGET_OBJECTS:pullback>)
get_target_property(libraries pullback LINK_LIBRARIES)
list(REMOVE_ITEM libraries CLI11::CLI11)  # It has only headers, and is not known in this folder.
target_link_libraries(pullback_cpu PRIVATE ${libraries})
add_dependencies(pullback_cpu pullback)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_COMPONENTS_ALL server)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_CONTACT "The Pullback maintainers" CACHE STRING "The Debian package's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "differentiable physics over gRPC")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "A server that streams simulations and their exact derivatives to clients in\nany language, and a command line that evaluates and optimises scene files.")
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
