gpulot_component(cluster_db USES cluster_proto postgres)
