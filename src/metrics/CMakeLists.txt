gpulot_component(metrics USES cluster_agent hook http)
