gpulot_component(base USES PkgConfig::JANSSON m)
