gpulot_component(cluster_agent USES cluster_proto node)
