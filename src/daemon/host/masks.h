/* masks.h - keeping a request within what its caller was granted. */
#pragma once
#include "daemon/desk/jobs.h"
#include "daemon/server.h"

/* Narrows `request` by the caller's masks, with a notice; by the mask under which the caller's own
 * job was asked for; and by that of the other manager's job in which this daemon runs. `parent` is
 * the job on whose cards the request draws, or NULL. */
void masks_apply(struct call *call, const struct job *parent, struct request *request);

/* Keeps `request` to those of its cards and slices that are among `uuids`. */
void masks_narrow(struct request *request, const struct strings *uuids);
