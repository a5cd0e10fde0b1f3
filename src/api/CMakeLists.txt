gpulot_component(api USES request)
