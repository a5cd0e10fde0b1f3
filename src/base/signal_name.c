#include "base/signal_name.h"

#include <signal.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"

#define NAME(name) [SIG##name] = #name

static const char *const names[] = {
    NAME(HUP),    NAME(INT),  NAME(QUIT),  NAME(ILL),  NAME(TRAP), NAME(ABRT),
    NAME(BUS),    NAME(FPE),  NAME(KILL),  NAME(USR1), NAME(SEGV), NAME(USR2),
    NAME(PIPE),   NAME(ALRM), NAME(TERM),  NAME(CHLD), NAME(CONT), NAME(STOP),
    NAME(TSTP),   NAME(TTIN), NAME(TTOU),  NAME(URG),  NAME(XCPU), NAME(XFSZ),
    NAME(VTALRM), NAME(PROF), NAME(WINCH), NAME(IO),   NAME(PWR),  NAME(SYS),
};

int signal_parse(const char *text, int *signal, struct error *err)
{
    const char *name = text + (strncasecmp(text, "SIG", 3) == 0 ? 3 : 0);
    int64_t found = string_index(names, ARRAY_LEN(names), name);
    if (found < 0 && integer_parse(text, 1, SIGRTMAX, &found, NULL) < 0)
        return error_set(err, ERROR_INVALID, "'%.80s' is not a signal such as USR1 or TERM", text);
    *signal = (int)found;
    return 0;
}

struct label signal_label(int signal)
{
    struct label label;
    if (signal > 0 && signal < (int)ARRAY_LEN(names) && names[signal])
        STRING_COPY(label.text, names[signal]);
    else
        snprintf(label.text, sizeof label.text, "%d", signal);
    return label;
}
