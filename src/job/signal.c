#include "job/signal.h"

int job_signal_read(struct job_signal *signal, const json_t *object, const char *number_key,
                    const char *target_key, struct error *err)
{
    int64_t number = json_get_integer(object, number_key, signal->number);
    /* A new signal does not inherit the old one's target. */
    int64_t target = json_get_integer(object, target_key,
                                      json_object_get(object, number_key) ? 0 : signal->target);
    if (number < 0 || number > SIGRTMAX || target < 0 || target > SIGNAL_TARGET_MAX)
        return error_set(err, ERROR_INVALID, "that is no signal");
    *signal = (struct job_signal){(int)number, (int)target};
    return 0;
}
