/* outputs.h - a script's two output files. Scripts may make the folder of one themselves, so until
 * a file can be opened its output goes to a temporary file. */
#pragma once
#include "batch/dialect.h"

struct batch_output {
    const char *path; /* borrowed from the start */
    bool appends;
    int fd;
    bool is_temporary;
};

/* If no temporary file can be made either, the stream goes to the job's log. */
void batch_outputs_open(const struct batch_start *start,
                        struct batch_output files[BATCH_STREAM_COUNT]);

/* What still cannot be written to its file goes to the job's log. */
void batch_outputs_close(struct batch_output files[BATCH_STREAM_COUNT]);

/* Opens one file as those two are, with O_APPEND. Returns -1, with errno set, on failure. */
int batch_output_open(const char *path, bool appends, bool makes_folder);

/* Whether this attempt of the job follows another, whose output must be kept. */
bool batch_is_restart(void);
