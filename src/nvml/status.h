/* status.h - NVML's statuses in words. */
#pragma once

/* Words that can follow "the driver says: ". Never NULL. */
const char *nvml_status_text(int status);
