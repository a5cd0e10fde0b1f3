/* reserve.h - reservations in words, for the verbs that show them. */
#pragma once
#include "base/json.h"

/* Prints one line. */
void reservation_print(const json_t *reservation);
