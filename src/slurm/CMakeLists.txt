gpulot_batch_dialect(slurm sacct salloc sbatch scancel scontrol sinfo squeue srun)
