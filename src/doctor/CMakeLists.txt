gpulot_component(doctor USES api claim config health probe)

add_executable(gpulot-doctor main.c)
target_link_libraries(gpulot-doctor PRIVATE doctor)
