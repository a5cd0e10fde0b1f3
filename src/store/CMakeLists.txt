gpulot_component(store USES request PkgConfig::SQLITE)
