gpulot_batch_dialect(pbs pbsdsh pbsnodes qalter qdel qhold qrls qsig qstat qsub)
