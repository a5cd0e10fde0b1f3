gpulot_component(daemon USES metrics)

add_executable(gpulotd main.c)
target_link_libraries(gpulotd PRIVATE daemon)
