gpulot_component(node USES health launch manager probe state)
