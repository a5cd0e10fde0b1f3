gpulot_component(place USES request)
