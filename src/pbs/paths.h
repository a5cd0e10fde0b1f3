/* paths.h - where a job's output goes, by -o, -e, -j and -k. */
#pragma once
#include "base/text.h"
#include "batch/dialect.h"
#include "job/id.h"
#include "job/state.h"
#include "pbs/options.h"

struct pbs_path_facts {
    const struct batch_options *options;
    const char *name; /* the job's, without an array index */
    struct job_id id;
    const char *directory, *home;   /* of the submission */
    const struct text *environment; /* for $NAME and ${NAME}; NULL leaves them as they are */
    bool (*is_folder)(const char *path);
};

/* The absolute path of one stream's file. Nothing in it is ever executed. The caller frees it. */
char *pbs_path_of(const struct pbs_path_facts *facts, enum batch_stream stream);

/* Refuses bad values of the four options, and warns of a host other than `host_name` (which may be
 * NULL), of a variable that the job will not have, and of a path that -k overrides. */
void pbs_paths_check(const struct batch_options *options, const char *host_name,
                     struct batch_diagnostics *diags);
