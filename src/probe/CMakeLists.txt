gpulot_component(probe USES inventory nvml PkgConfig::EVENT ${CMAKE_DL_LIBS})

# Whatever can probe can be asked to simulate.
add_dependencies(probe simulator)
