gpulot_component(plugin USES config health)
