#include "kube/device/variables.h"

#include <inttypes.h>

#include "base/text.h"
#include "cap/terms.h"

static const char *enforcement_of(const struct kube_program *program)
{
    if (kube_shares_are_capped(program) || program->options->measure_memory)
        return share_level_name(program->config->shares.level);
    return "none";
}

void kube_share_variables(struct strings *variables, const struct kube_program *program,
                          const struct kube_portion *portions, size_t count, const char *cap_name)
{
    int64_t least_mib = SIZE_MAX_MIB, least_milli = WHOLE_MILLI, least_cores = 0;
    AUTO_TEXT struct text terms = {0};
    for (size_t i = 0; i < count; i++) {
        const struct kube_portion *portion = &portions[i];
        strings_addf(variables, "CUDA_DEVICE_MEMORY_LIMIT_%zu=%" PRId64 "m", i,
                     portion->memory_mib);
        least_mib = MIN(least_mib, portion->memory_mib);
        least_milli =
            MIN(least_milli, MAX(portion->memory_mib * WHOLE_MILLI / portion->card_mib, 1));
        if (portion->cores && (!least_cores || portion->cores < least_cores))
            least_cores = portion->cores;
        text_separate(&terms, ",");
        text_addf(&terms, "%s:%" PRId64 ":" CAP_SHARED_PREFIX "%s-%zu", portion->uuid,
                  portion->memory_mib, cap_name, i);
    }
    strings_addf(variables, "CUDA_DEVICE_SM_LIMIT=%" PRId64, least_cores);
    strings_addf(variables, "GPULOT_SHARE_MIB=%" PRId64, least_mib);
    strings_addf(variables, "GPULOT_SHARE_FRACTION=%s", milli_label(least_milli).text);
    if (least_cores > 0 && least_cores < 100)
        strings_addf(variables, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=%" PRId64, least_cores);
    strings_addf(variables, "GPULOT_SHARE_ENFORCE=%s", enforcement_of(program));
    if (kube_shares_are_capped(program))
        strings_addf(variables, CAP_VARIABLE "=%s", text_get(&terms));
}
