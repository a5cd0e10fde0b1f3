/* mpi.h - lets mpirun and mpiexec start their ranks inside the job, on all of its hosts.
 *
 * Each would otherwise use ssh, and what that starts is outside the job, with every card in reach.
 * So they are given the job's hosts, and a remote shell of ours. That is a link to the dialect's
 * program in the job's folder, since Open MPI wants it at the same path on each host. */
#pragma once
#include "batch/dialect.h"

#define BATCH_REMOTE_SHELL "gpulot-rsh"

MUST_USE int batch_mpi_write_files(const struct batch_job *job, const char *folder,
                                   const char *spool, struct error *err);
void batch_mpi_variables(const char *folder, const char *spool, struct strings *changes);

/* `words` are a host, and a command line for the shell there. Returns the exit status. */
int batch_remote_shell(const struct batch_dialect *dialect, char **words);
