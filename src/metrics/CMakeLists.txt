pkg_check_modules(HTTP REQUIRED IMPORTED_TARGET libevent_extra)
gpulot_component(metrics USES cluster_agent hook PkgConfig::HTTP)
