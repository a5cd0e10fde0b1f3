gpulot_component(inventory USES base)
