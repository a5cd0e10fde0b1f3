# gpulotd links only the first two, so that it never loads libpq.
add_subdirectory(proto)
add_subdirectory(agent)
add_subdirectory(db)
add_subdirectory(controller)

add_executable(gpulot-cluster main.c admin.c)
target_link_libraries(gpulot-cluster PRIVATE cluster_controller)
