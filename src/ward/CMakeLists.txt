gpulot_component(ward USES config health)
