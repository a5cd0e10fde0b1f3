gpulot_batch_dialect(pbs pbs_tmrsh pbsdsh pbsnodes qalter qdel qhold qmove qrerun qrls qselect qsig
                     qstat qsub)
