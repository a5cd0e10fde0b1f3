gpulot_component(api USES job)
