/* settings.h - the head's gpulot.yaml is its host's. The last good one is stored, so that a typo
 * that has been copied to every host does not leave the cluster without a head. */
#pragma once
#include "cluster/head.h"

/* Takes up the stored settings, if the file could not be read. */
MUST_USE int head_settings_recover(struct head *head, struct error *err);

/* Takes up an edit, and stores it if it is good. */
void head_settings_refresh(struct head *head);
