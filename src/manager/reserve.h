/* reserve.h - reservations as clients ask for them and are shown them. */
#pragma once
#include "manager/reservations.h"

/* docs/json.md lists the keys. */
json_t *booking_to_json(struct manager *m, const struct booking *booking);

/* Adds the first few "reservations" to begin, and the "reservation_count". "booked" has the id of
 * the one that now has each card, by UUID, and each host that is under maintenance, by name. */
void reservations_add_overview(struct manager *m, json_t *reply);
