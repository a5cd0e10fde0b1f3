<nvidia_smi_log><gpu><uuid>GPU-a</uuid><compute_mode>Default</compute_mode>
<fabric><state>Completed</state><status>Success</status><cliqueId>1</cliqueId></fabric>
<pci><pci_base_class>3</pci_base_class></pci><power_readings><power_draw>61.25 W</power_draw></power_readings>
<processes><process_info><pid>7</pid><type>C</type><used_memory>5 MiB</used_memory></process_info></processes>
</gpu><gpu><fan_speed>GPU is lost</fan_speed></gpu></nvidia_smi_log>
