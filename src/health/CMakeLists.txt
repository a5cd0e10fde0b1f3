gpulot_component(health USES inventory)
