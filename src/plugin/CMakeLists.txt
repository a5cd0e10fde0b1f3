gpulot_component(plugin USES claim config health probe)
