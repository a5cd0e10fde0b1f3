/* pager.h - the view of the end of a job's log, which follows it as it grows. */
#pragma once
#include "api/job_log.h"
#include "base/strings.h"
#include "base/units.h"

struct pager {
    struct job_log log; /* `found` while it is shown */
    struct label id;
    struct strings lines; /* as they fit the screen */
    size_t lines_back;    /* from the end; it is read again only while this is 0 */
};

void pager_close(struct pager *pager);

/* All but the last row of the screen. */
void pager_draw(struct pager *pager);

/* Acts on the keys that move about. */
void pager_press(struct pager *pager, int key);
