gpulot_component(nvml USES base)
