gpulot_component(rpc USES api worker PkgConfig::EVENT)
