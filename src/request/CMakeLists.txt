gpulot_component(request USES inventory)
