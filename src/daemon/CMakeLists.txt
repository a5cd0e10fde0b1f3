gpulot_component(daemon USES api claim config launch probe queue store PkgConfig::EVENT)

add_executable(gpulotd main.c)
target_link_libraries(gpulotd PRIVATE daemon)
