gpulot_component(config USES request PkgConfig::YAML)
