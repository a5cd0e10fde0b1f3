pkg_check_modules(HTTP REQUIRED IMPORTED_TARGET libevent_extra)
pkg_check_modules(HTTP_TLS REQUIRED IMPORTED_TARGET libevent_openssl openssl)

# Only tls.c calls OpenSSL, and the linker drops both from a program that does not call tls.c.
gpulot_component(http USES base PkgConfig::HTTP PkgConfig::EVENT PkgConfig::HTTP_TLS)
