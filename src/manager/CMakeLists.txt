gpulot_component(manager USES config queue rpc store)
