gpulot_component(worker USES base PkgConfig::EVENT)
