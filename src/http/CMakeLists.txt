pkg_check_modules(HTTP REQUIRED IMPORTED_TARGET libevent_extra)
pkg_check_modules(OPENSSL REQUIRED IMPORTED_TARGET openssl)
# Its pkg-config file would add libevent, which is a second copy of libevent_core and libevent_extra.
find_library(EVENT_OPENSSL event_openssl REQUIRED)

# Only tls.c calls OpenSSL, and the linker drops both from a program that does not call tls.c.
gpulot_component(http USES base PkgConfig::HTTP PkgConfig::EVENT ${EVENT_OPENSSL} PkgConfig::OPENSSL)
