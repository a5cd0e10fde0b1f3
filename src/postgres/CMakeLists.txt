pkg_check_modules(PQ REQUIRED IMPORTED_TARGET libpq>=14)

gpulot_component(postgres USES store PkgConfig::PQ)
