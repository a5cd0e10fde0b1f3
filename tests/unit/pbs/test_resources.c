#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "batch/host.h"
#include "fixture.h"
#include "request/request_json.h"
#include "unit.h"

#define ANY UNKNOWN

static void test_totals(void **state)
{
    (void)state;
    static const struct {
        const char *options;
        int64_t hosts, gpus, cpus, slots, ram_mib;
    } cases[] = {
        {"", ANY, 0, 1, 1, 0},
        {"-l nodes=3:gpus=2:ppn=5", 3, 6, 15, 15, 0},
        {"-lnodes=a:ppn=2+b:gpus=1+2:fast:ppn=3", 4, 1, 9, 9, 0},
        {"-l nodes=a:ppn=2+a.lab:ppn=2", 1, 0, 4, 4, 0},
        {"-l nodes=2gpu-01:gpus=1", 1, 1, 1, 1, 0},
        {"-l NODES=2:PPN=2,Gpus=3", 2, 6, 4, 4, 0},
        {"-l nodes=1:gpus=4+2:ppn=2,gpus=1", 3, 6, 5, 5, 0},
        {"-l nodes=2,ppn=4", 2, 0, 8, 8, 0},
        {"-l nodes=2,ngpus=4,ncpus=6", 2, 4, 6, 6, 0},
        {"-l procs=6,gpus=2", ANY, 12, 6, 6, 0},
        {"-l gpus=1 -l procs=6,tpn=3", 2, 6, 6, 6, 0},
        {"-l ncpus=6,gpus=2", ANY, 2, 6, 6, 0},
        {"-l nodes=3:ppn=2 -W x=GRES:gpu@2", 3, 6, 6, 6, 0},
        {"-l nodes=2 -W x=gres=gpu+2", 2, 4, 2, 2, 0},
        {"-l nodes=2,gres=gpus:3:shared", 2, 6, 2, 2, 0},
        {"-W 'x=GRES:gpu;HOSTLIST:a,b'", ANY, 1, 1, 1, 0},
        {"-l select=ncpus=3", 1, 0, 3, 1, 0},
        {"-l select=2:ncpus=8:mpiprocs=4:ngpus=1:mem=1gb", ANY, 2, 16, 8, 2048},
        {"-l select=2:ngpus=1+3:ncpus=2,place=scatter:excl", 5, 2, 8, 5, 0},
        {"-l place=pack -l select=4", 1, 0, 4, 4, 0},
        {"-l procs=3,mem=1000mb", ANY, 0, 3, 3, 1002},
        {"-l nodes=2:ppn=4,pmem=1gb,mem=1gb", 2, 0, 8, 8, 8192},
        {"-l nodes=2:mem=2097152", 2, 0, 2, 2, 4},
        {"-l nodes=1:ncpus=1:ngpus=1", 1, 1, 1, 1, 0},
        {"-l nodes=3:ncpus=2:ppn=2+2:cpp=3", 5, 0, 18, 8, 0},
        {"-l nodes=2:ppn=2#excl#fat", 2, 0, 4, 4, 0},
        {"-l select=:ncpus=2", 1, 0, 2, 1, 0},
        {"-l select=2:accelerator=True", ANY, 2, 2, 2, 0},
        {"-l select=1:accelerator=True:naccelerators=3", 1, 3, 1, 1, 0},
        {"-l select=1:naccelerators=3:accelerator=True", 1, 3, 1, 1, 0},
        {"-l accelerator=true", ANY, 1, 1, 1, 0},
        {"-l accelerator=true,naccelerators=2", ANY, 2, 1, 1, 0},
        {"-l ncpus=4:ngpus=2:mem=1gb", ANY, 2, 4, 4, 1024},
        {"-l select=4,place=group=host:free", 1, 0, 4, 4, 0},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_TRIAL struct trial trial;
        trial_run(&trial, "", "", cases[i].options);
        struct batch_totals got = batch_resources_totals(&trial.plan.resources);
        AUTO_REQUEST struct request *request = batch_resources_request(&trial.plan.resources, 4);
        if (*trial.errors || *trial.warnings || request_check(request, NULL) < 0 ||
            request_gpus(request) != cases[i].gpus ||
            trial.plan.resources.hosts != cases[i].hosts || got.cpus != cases[i].cpus ||
            got.slots != cases[i].slots || got.ram_mib != cases[i].ram_mib)
            fail_msg("%s: %" PRId64 " hosts, %" PRId64 " GPUs, %" PRId64 " CPUs, %" PRId64
                     " slots, %" PRId64 " MiB; %s%s",
                     cases[i].options, trial.plan.resources.hosts, got.gpus, got.cpus, got.slots,
                     got.ram_mib, trial.errors, trial.warnings);
    }
}

static void test_every_word_in_every_spelling(void **state)
{
    (void)state;
    static const char *const spellings[] = {
        "-l nodes=2:ppn=4:gpus=4:",
        "-l nodes=1:gpus=1:fast:",
        "-l procs=8,gpus=1:",
        "-l ncpus=2,gpus=2:",
        "-l nodes=1 -l gpus=1:reseterr:",
        "-W x=GRES:gpu@1 -l gpu_mode=",
        "-l select=2:ngpus=1,gpu_mode=",
        "-l gres=gpus:1:",
        "-l nodes=1:gpus=1:shared -l gpu_mode=",
    };
    static const struct {
        const char *word;
        enum compute_mode mode;
        int max_tenants;
    } words[] = {
        {"shared", COMPUTE_MODE_DEFAULT, 7},
        {"Default", COMPUTE_MODE_DEFAULT, 7},
        {"EXCLUSIVE_PROCESS", COMPUTE_MODE_EXCLUSIVE_PROCESS, 0},
        {"exclusive_thread", COMPUTE_MODE_EXCLUSIVE_PROCESS, 0},
        {"exclusive", COMPUTE_MODE_EXCLUSIVE_PROCESS, 0},
    };
    for (size_t i = 0; i < ARRAY_LEN(spellings) * ARRAY_LEN(words); i++) {
        size_t word = i % ARRAY_LEN(words);
        AUTO_FREE char *options =
            xasprintf("%s%s", spellings[i / ARRAY_LEN(words)], words[word].word);
        AUTO_TRIAL struct trial trial;
        trial_run(&trial, "pbs: {gpu_mode: exclusive_process}", "", options);
        AUTO_REQUEST struct request *request = batch_resources_request(&trial.plan.resources, 7);
        bool warned = strstr(trial.warnings, "no longer have exclusive_thread");
        if (*trial.errors || request->mode != words[word].mode ||
            request->max_tenants != words[word].max_tenants || warned != (word > 2))
            fail_msg("%s: mode %d; %s%s", options, request->mode, trial.errors, trial.warnings);
    }
}

static void test_queue_defaults_yield_to_any_dialect(void **state)
{
    (void)state;
    static const char yaml[] = "pbs: {gpu_mode: shared, queues: {q: {defaults: {nodes: '1:ppn=4', "
                               "gpus: 2, mem: 1gb, gpu_mode: exclusive_process}}, plain: }}";
    static const struct {
        const char *options;
        int64_t gpus, cpus, ram_mib;
        enum batch_mode mode;
    } cases[] = {
        {"", 2, 4, 1024, BATCH_MODE_PROCESS},
        {"-l nodes=1:gpus=1:shared", 1, 1, 1024, BATCH_MODE_SHARED},
        {"-l select=1:ncpus=2:ngpus=1:mem=2gb", 1, 2, 2048, BATCH_MODE_PROCESS},
        {"-l ncpus=3,ngpus=0,pmem=1mb", 0, 3, 3, BATCH_MODE_NONE},
        {"-q plain -l gpus=1", 1, 1, 0, BATCH_MODE_SHARED},
        {"-q plain", 0, 1, 0, BATCH_MODE_NONE},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_TRIAL struct trial trial;
        trial_run(&trial, yaml, "", cases[i].options);
        struct batch_totals got = batch_resources_totals(&trial.plan.resources);
        if (*trial.errors || *trial.warnings || got.gpus != cases[i].gpus ||
            got.cpus != cases[i].cpus || got.ram_mib != cases[i].ram_mib ||
            trial.plan.resources.mode != cases[i].mode)
            fail_msg("'%s': %s%s", cases[i].options, trial.errors, trial.warnings);
    }
}

static void test_properties(void **state)
{
    (void)state;
    static const struct {
        const char *resources;
        const char *models; /* NULL if it is refused */
        bool pinned;
    } cases[] = {
        {"nodes=1:gpus=1:fat:gpu", "", false},
        {"nodes=box.lab:gpus=1", "", true},
        {"nodes=1:gpus=1:a100", "NVIDIA A100-SXM4-40GB", false},
        {"procs=1,gpus=1:GTX1080ti", "GeForce GTX 1080 Ti", false},
        {"gpus=1,feature=k40|gtx_1080", "GeForce GTX 1080 Ti", false},
        {"select=1:ngpus=1:gputype=A100:host=box", "NVIDIA A100-SXM4-40GB", true},
        {"select=1:ngpus=1:accelerator_model=a100", "NVIDIA A100-SXM4-40GB", false},
        {"ngpus=1,gpu_name=gtx1080ti", "GeForce GTX 1080 Ti", false},
        {"nodes=1:a100", "", false},
        {"gpus=1,hostlist=other+box", "", true},
        {"nodes=1:gpus=1:a10", NULL, false},
        {"nodes=1:gpus=1:a100:gtx1080", NULL, false},
        {"nodes=other", NULL, false},
        {"nodes=1:---", NULL, false},
    };
    AUTO_JSON json_t *nodes =
        json_pack("[{ss si s[{ss}{ss}]}]", "host", "box", "cpus", 8, "gpus", "name",
                  "NVIDIA A100-SXM4-40GB", "name", "GeForce GTX 1080 Ti");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *options = xasprintf("-l %s", cases[i].resources);
        AUTO_TRIAL struct trial trial;
        trial_run(&trial, "pbs: {properties: {box: [fat, a100], other: thin}}", "", options);
        assert_string_equal(trial.errors, "");
        AUTO_HOSTS struct batch_hosts hosts = {.own = "box"};
        batch_hosts_read(&hosts, nodes, &trial.config->pbs);
        AUTO_REQUEST struct request *request = batch_resources_request(&trial.plan.resources, 1);
        int result = batch_hosts_match(&hosts, &trial.plan.resources, request, &trial.diags);
        AUTO_FREE char *models = strings_join(&request->groups[0].cards.models, ",");
        if (cases[i].models ? result < 0 || !string_equal(models, cases[i].models) ||
                                  cases[i].pinned != (request->groups[0].hosts.count != 0)
                            : result == 0)
            fail_msg("%s: result %d, models '%s'", options, result, models);
    }
}

static void test_card_needs(void **state)
{
    (void)state;
    static const struct {
        const char *options;
        int64_t vram_mib;
        bool in_gib;
        const char *capability;
    } cases[] = {
        {"-l select=1:ngpus=1:gpu_mem=40gb:gpu_cap=cuda80", 40960, true, "8.0"},
        {"-l select=1:ngpus=1:gpumem=11000mb:gpu_cap=compute_75", 11000, false, "7.5"},
        {"-l ngpus=1,vram=24G,gpu_cap=sm_120", 24576, true, "12.0"},
        {"-l gpu_memory=1gb,gpu_cap=8.6 -l nodes=1:gpus=1", 1024, true, "8.6"},
        {"-l select=1:ngpus=1:gpu_mem=2gb,gpu_mem=1gb,gpu_cap=9", 2048, true, "9.0"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_TRIAL struct trial trial;
        trial_run(&trial, "", "", cases[i].options);
        const struct batch_chunk *chunk = trial.plan.resources.chunks;
        if (*trial.errors || *trial.warnings || chunk->vram.mib != cases[i].vram_mib ||
            chunk->vram.in_gib != cases[i].in_gib ||
            !string_equal(chunk->capability.text, cases[i].capability))
            fail_msg("%s: %s%s", cases[i].options, trial.errors, trial.warnings);
    }
}

static void test_a_range_of_walltimes(void **state)
{
    (void)state;
    static const char yaml[] =
        "pbs: {queues: {q: {defaults: {walltime: 10}, limits: {walltime: 100s}}, plain: }}";
    static const struct {
        const char *options;
        int64_t seconds; /* UNKNOWN if it is refused */
    } cases[] = {
        {"-l min_walltime=20,max_walltime=50", 50},
        {"-l min_walltime=20,max_walltime=500", 100},
        {"-l min_walltime=20", 100},
        {"-l min_walltime=200", UNKNOWN},
        {"-l min_walltime=20 -q plain", 0},
        {"-l max_walltime=500 -q plain", 500},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_TRIAL struct trial trial;
        trial_run(&trial, yaml, "", cases[i].options);
        if ((*trial.errors ? UNKNOWN : trial.plan.resources.walltime_s) != cases[i].seconds)
            fail_msg("%s: %s", cases[i].options, trial.errors);
    }
}

/* Whatever is accepted must be a request that the daemon can read. */
static void test_random_directives(void **state)
{
    (void)state;
    /* Split by bars. The first five begin a directive. */
    static const char fragments[] =
        "\n#PBS -l |\n#PBS -l nodes=|\n#PBS -l select=|\n#PBS -W x=GRES:|\n#PBS -|,procs=|,gpus=|"
        ",mem=|,pmem=|,tpn=|,ncpus=|:gpus=|:ppn=|:ncpus=|:mpiprocs=|:mem=|1|2|0|64|65536|1000000tb|"
        "99999999999999999999|:shared|:exclusive|gpu@|+|:|,|=| |'|\\|#|a|t|v|o|W depend=afterok:|"
        "[|]|%|$|{|\xe2\x80|\u2013";
    AUTO_FREE char *copy = xstrdup(fragments);
    AUTO_STRINGS struct strings pieces = {0};
    char *rest = copy;
    do
        strings_add(&pieces, strsep(&rest, "|"));
    while (rest);
    unsigned seed = 1, accepted = 0;
    for (int round = 0; round < 20000; round++) {
        AUTO_TEXT struct text script = {0};
        text_add(&script, pieces.items[rand_r(&seed) % 5]);
        for (int left = rand_r(&seed) % 9; left >= 0; left--)
            text_add(&script, pieces.items[(size_t)rand_r(&seed) % pieces.count]);
        AUTO_TRIAL struct trial trial;
        trial_run(&trial, "", script.data, "");
        if (*trial.errors)
            continue;
        accepted++;
        AUTO_REQUEST struct request *request = batch_resources_request(&trial.plan.resources, 2);
        AUTO_JSON json_t *json = request_to_json(request);
        struct error err;
        AUTO_REQUEST struct request *again = request_from_json(json, &err);
        if (!again)
            fail_msg("%s: %s", script.data, err.text);
    }
    assert_true(accepted > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_totals),
        cmocka_unit_test(test_every_word_in_every_spelling),
        cmocka_unit_test(test_queue_defaults_yield_to_any_dialect),
        cmocka_unit_test(test_properties),
        cmocka_unit_test(test_card_needs),
        cmocka_unit_test(test_a_range_of_walltimes),
        cmocka_unit_test(test_random_directives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
