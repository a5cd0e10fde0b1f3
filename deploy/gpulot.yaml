# Settings for gpulotd --system and for the plugins. Nothing needs setting, and the daemon takes up an
# edit by itself. 'man gpulot.yaml' has every key.

#admin_group: sudo
#confine_logins: true
#kill_grace: 30s
#limits: {gpus: 4, time: 7d}
#shares: {enforce: stop, grace: 30s}
#history: {keep: 30d}
#metrics: {port: 9401}
