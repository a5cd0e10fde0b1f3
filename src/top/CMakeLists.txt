pkg_check_modules(NCURSES REQUIRED IMPORTED_TARGET ncursesw)

gpulot_component(top USES api PkgConfig::NCURSES)

add_executable(gpulot-top main.c)
target_link_libraries(gpulot-top PRIVATE top)
