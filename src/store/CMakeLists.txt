gpulot_component(store USES job PkgConfig::SQLITE)
