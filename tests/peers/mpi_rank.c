/* An MPI program: mpi_rank REPORT DEVICE_FOLDER [stay]. Each rank adds a line to the report, which
 * ends with the minor numbers of the cards that it may open. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : "none";
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int one = 1, ranks = 0;
    MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    char host[256] = "";
    FILE *report = fopen(argv[1], "a");
    if (!report || gethostname(host, sizeof host - 1) < 0)
        return 1;
    fprintf(report, "%s %d %d %s %s %s", host, getpid(), ranks, variable("CUDA_VISIBLE_DEVICES"),
            variable("GPULOT_GPUS"), variable("SEED"));
    for (int minor = 0; minor < 8; minor++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/nvidia%d", argv[2], minor);
        if (open(path, O_RDONLY | O_CLOEXEC) >= 0)
            fprintf(report, " %d", minor);
    }
    if (fputc('\n', report) < 0 || fclose(report) != 0)
        return 1;
    while (argc > 3)
        pause();
    return MPI_Finalize();
}
