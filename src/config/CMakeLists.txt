gpulot_component(config USES base PkgConfig::YAML)
