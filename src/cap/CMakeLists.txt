# What can be tested without a driver. It may use base's macros and no other code of ours.
gpulot_component(cap)

# The library is loaded into other people's programs. So it is compiled apart, with no sanitizer
# that needs a runtime, and is always optimised, since its dlsym depends on a tail call.
file(GLOB sources CONFIGURE_DEPENDS *.c hooks/*.c)
add_library(gpulot-cap MODULE ${sources})
target_compile_options(gpulot-cap PRIVATE -O2 -foptimize-sibling-calls -fno-sanitize=all)
if(GPULOT_SANITIZE)
    target_compile_options(gpulot-cap PRIVATE -fsanitize=undefined
                           -fsanitize-undefined-trap-on-error)
endif()
# Before 2.34, glibc kept dlopen in a library of its own.
target_link_libraries(gpulot-cap PRIVATE -Wl,--push-state,--no-as-needed,-l:libdl.so.2,--pop-state)
target_link_options(gpulot-cap PRIVATE -fno-sanitize=all -Wl,-Bsymbolic -Wl,-z,nodelete -Wl,-z,defs)
