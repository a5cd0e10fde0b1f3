gpulot_component(job USES request)
