# The simulation links the real daemon and controller. Its own definitions of what touches the clock,
# processes, the driver and PostgreSQL come first on the line, and so stand in for the real ones.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(simulate ${sources})
target_link_libraries(simulate PRIVATE daemon cluster_controller)
target_link_options(simulate PRIVATE -Wl,--allow-multiple-definition
                    -Wl,--wrap=pool_lift -Wl,--wrap=rollback_take_hello)
set_target_properties(simulate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
