gpulot_component(batch USES api config launch)
