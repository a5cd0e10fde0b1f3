/* signal_name.h - signals as users name them. */
#pragma once

#include "base/error.h"
#include "base/units.h"

/* Reads USR1, SIGUSR1, usr1 or 10. */
MUST_USE int signal_parse(const char *text, int *signal, struct error *err);
/* As signal_parse reads it: USR1. */
struct label signal_label(int signal);
