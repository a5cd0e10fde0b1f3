gpulot_component(sim USES nvml PkgConfig::EXPAT)

# The stand-in itself. It has no unversioned name, so that nothing links against it by accident.
find_package(Threads REQUIRED)
file(GLOB exported CONFIGURE_DEPENDS nvml/*.c)
add_library(simulator MODULE ${exported})
target_link_libraries(simulator PRIVATE sim Threads::Threads)
target_link_options(simulator PRIVATE -Wl,-soname,libnvidia-ml.so.1 -Wl,-z,nodelete
                    -Wl,-Bsymbolic-functions)
set_target_properties(simulator PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1)
