gpulot_component(queue USES place)
