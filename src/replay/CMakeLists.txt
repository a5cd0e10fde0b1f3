gpulot_component(replay USES queue)
add_executable(gpulot-replay main.c)
target_link_libraries(gpulot-replay PRIVATE replay)
