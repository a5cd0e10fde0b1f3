/* people.h - who is who. A job belongs to a uid, so the cluster holds each uid to one name and each
 * name to one uid: those that it first had a job from, through a system daemon. */
#pragma once
#include "cluster/head.h"

MUST_USE int people_recover(struct head *head, struct error *err);
void people_free(struct head *head);

/* Refuses a call from someone who would be taken for another. */
MUST_USE int people_check(struct head *head, const json_t *call_letter, struct error *err);
