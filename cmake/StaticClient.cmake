# A client that needs no loader starts 0.3 ms sooner, and forks faster. Sets `static_client` if it can
# be linked so, and `jansson` to what a program should link: the archive if it has GPULOT_STATIC.
include(CheckCSourceCompiles)
include(CMakePushCheckState)

set(jansson PkgConfig::JANSSON)
find_library(JANSSON_ARCHIVE libjansson.a HINTS ${JANSSON_LIBDIR})
if(NOT GPULOT_STATIC_CLIENT OR NOT JANSSON_ARCHIVE OR GPULOT_SANITIZE OR GPULOT_FUZZ)
    return()
endif()

cmake_push_check_state(RESET)
set(CMAKE_REQUIRED_FLAGS -fPIE)
set(CMAKE_REQUIRED_LINK_OPTIONS -static-pie)
set(CMAKE_REQUIRED_LIBRARIES ${JANSSON_ARCHIVE} m)
check_c_source_compiles("void *json_object(void); int main(void) { return !json_object(); }"
                        HAVE_STATIC_PIE)
cmake_pop_check_state()
if(HAVE_STATIC_PIE)
    set(static_client ON)
    set(jansson $<IF:$<BOOL:$<TARGET_PROPERTY:GPULOT_STATIC>>,${JANSSON_ARCHIVE},PkgConfig::JANSSON>)
endif()
