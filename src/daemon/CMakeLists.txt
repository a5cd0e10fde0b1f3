pkg_check_modules(HTTP REQUIRED IMPORTED_TARGET libevent_extra)

gpulot_component(daemon USES api claim config health launch probe queue store worker
                             PkgConfig::EVENT PkgConfig::HTTP)

add_executable(gpulotd main.c)
target_link_libraries(gpulotd PRIVATE daemon)
