gpulot_component(hook USES manager)
