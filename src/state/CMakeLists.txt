gpulot_component(state USES api claim store)
