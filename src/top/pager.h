/* pager.h - the view of the end of a job's log, which follows it as it grows. */
#pragma once
#include "api/job_log.h"
#include "base/strings.h"
#include "base/units.h"

struct pager {
    struct job_log log; /* `found` is set while the pager is open */
    struct label id;
    struct strings lines; /* wrapped to the screen's width */
    size_t lines_back;    /* from the end; the log is reread only while this is 0 */
};

void pager_close(struct pager *pager);

/* Draws all but the last row of the screen. */
void pager_draw(struct pager *pager);

/* Handles the navigation keys. */
void pager_press(struct pager *pager, int key);
