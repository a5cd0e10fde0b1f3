/* settings.h - the controller reads its own host's gpulot.yaml. The last good one is stored, so
 * that a typo which has been copied to every host does not leave the cluster without a controller.
 */
#pragma once
#include "cluster/controller/controller.h"

/* Reads the file, or the stored settings if that fails. */
MUST_USE int settings_open(struct controller *c, struct error *err);

/* Takes up an edit, and stores it if it is good. */
void settings_poll(struct controller *c);
