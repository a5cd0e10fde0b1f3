/* request_json.h - a request as it is sent and stored. Keys may be added, and never changed. */
#pragma once
#include "base/json.h"
#include "request/request.h"

/* Leaves out what was not asked, so equal requests give equal text. */
json_t *request_to_json(const struct request *request);

/* Validates every value. An unknown key is an error, since we could not honour what it asks. */
struct request *request_from_json(const json_t *json, struct error *err);
