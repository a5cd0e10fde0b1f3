gpulot_component(claim USES base)
