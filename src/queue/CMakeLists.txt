gpulot_component(queue USES job place)
