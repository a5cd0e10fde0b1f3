/* help.h - a verb's --help, made from its table of flags and laid out as base/help.h says. */
#pragma once
#include "cli/verbs.h"

void verb_print_help(const struct verb *verb);
