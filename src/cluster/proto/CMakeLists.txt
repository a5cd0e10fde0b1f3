gpulot_component(cluster_proto USES place rpc)
