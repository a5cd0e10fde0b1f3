/* salloc: a job whose command runs here, and starts its tasks with srun. */
#include "slurm/commands.h"
#include "slurm/submit.h"

int slurm_salloc(struct batch_client *client, int argc, char **argv)
{
    AUTO_OPTIONS struct batch_options options = {0};
    AUTO_DIAGNOSTICS struct batch_diagnostics diags = {0};
    slurm_options_from_environment(&options, SLURM_SALLOC, &diags);
    char **words =
        argv + slurm_options_parse(&options, SLURM_SALLOC, argc, argv, BATCH_COMMAND_LINE, &diags);
    if (batch_diagnostics_show(&slurm_dialect, &diags) < 0)
        return BATCH_MISUSED;
    return slurm_allocate(client, SLURM_SALLOC, &options, "interactive", words);
}
