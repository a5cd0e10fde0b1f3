gpulot_component(base USES ${jansson} m)
