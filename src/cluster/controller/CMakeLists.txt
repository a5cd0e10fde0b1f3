gpulot_component(cluster_controller USES cluster_db health hook manager)
