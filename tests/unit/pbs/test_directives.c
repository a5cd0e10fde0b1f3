#include "base/alloc.h"
#include "fixture.h"
#include "pbs/paths.h"
#include "unit.h"

static void test_values(void **state)
{
    (void)state;
    static const struct {
        const char *name, *script, *command_line, *option, *value;
    } cases[] = {
        {"indented, after a colon line", ": x\n\n \t#PBS -N a\n", "", "N", "a"},
        {"no blank after the prefix", "#PBS-Na\n", "", "N", "a"},
        {"commented out", "##PBS -N a\n# PBS -N b\n#PBS_O_WORKDIR=x -N c\n", "", "N", NULL},
        {"joined lines", "#PBS -l nodes=1:\\\nppn=2\n", "", "l.nodes", "1:ppn=2"},
        {"backslash at the very end", "#PBS -N a \\", "", "N", "a"},
        {"quotes and escapes", "#PBS -o 'a b'\"#\"\\ c\n", "", "o", "a b# c"},
        {"a note with a quote", "#PBS -N a # it's mine\n", "", "N", "a"},
        {"clustered switches", "#PBS -VhN a\n", "", "N", "a"},
        {"no-break spaces", "#PBS\u00a0-N\u00a0a\u00a0\n", "", "N", "a"},
        {"a blank after a comma", "#PBS -l nodes=1, mem=2gb -V\n", "", "l.mem", "2gb"},
        {"the command line wins", "#PBS -l mem=1gb,walltime=5\n", "-l mem=2gb", "l.mem", "2gb"},
        {"resource by resource", "#PBS -l mem=1gb,walltime=5\n", "-l mem=2gb", "l.walltime", "5"},
        {"commas in depend", "", "-W depend=afterok:1,afterany:2,umask=7", "W.depend",
         "afterok:1,afterany:2"},
        {"colons for commas", "", "-l ncpus=2:walltime=1:00:00:mem=1gb", "l.walltime", "1:00:00"},
        {"an array in brackets", "#PBS -t [0-8]%3 -m jn\n", "", "t", "[0-8]%3"},
        {"commas in a variable", "", "-v \"A='x,y',B=u=v\"", "v.A", "x,y"},
        {"equals in a variable", "", "-v A,B=u=v", "v.B", "u=v"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_TRIAL struct trial trial;
        trial_run(&trial, "", cases[i].script, cases[i].command_line);
        const char *value = batch_option_value(&trial.plan.options, cases[i].option);
        if (*trial.errors || *trial.warnings ||
            (value && cases[i].value ? !string_equal(value, cases[i].value)
                                     : value != cases[i].value))
            fail_msg("%s: '%s'; %s%s", cases[i].name, value ? value : "", trial.errors,
                     trial.warnings);
    }
}

struct diagnostic {
    const char *directive, *words;
};

static void expect_diagnostics(const struct diagnostic *cases, size_t count, bool refused)
{
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *script = xasprintf("#!/bin/sh\n#PBS %s\n", cases[i].directive);
        AUTO_TRIAL struct trial trial;
        trial_run(&trial, "", script, "");
        const char *said = refused ? trial.errors : trial.warnings;
        if (!string_starts(said, "line 2: ") || !strstr(said, cases[i].words) ||
            (!refused && *trial.errors))
            fail_msg("%s: %s; %s", cases[i].directive, trial.errors, trial.warnings);
    }
}

static void test_warnings(void **state)
{
    (void)state;
    static const struct diagnostic cases[] = {
        {"\u2014l gpus=1", "en dash"},
        {"-l nodes=1 walltime=5", "'walltime=5' is not an option"},
        {"-q a # or -q b", "taken as a comment"},
        {"-o \u201ca\u201d", "curly"},
        {"-N a\n#PBS -N b", "replaced by 'b' on line 3"},
        {"-l nodes=2\n#PBS -l procs=2", "nodes= is replaced"},
        {"-l nodes=1:shared:gpus=1", "node property here"},
        {"-l nodes=1:gpus=1:shared+1:gpus=1:exclusive_process", "one GPU mode"},
        {"-l gpu_mode=shared", "no GPU"},
        {"-l nodes=1:gpus=2,gpus=1", "gpus=1 is ignored"},
        {"-l gpus=2 -W x=GRES:gpu@1", "gpus=2 is replaced"},
        {"-l select=1:ngpus=2,ngpus=1", "ngpus=1 is ignored"},
        {"-l procs=4 -W x=GRES:gpu@1", "for each task"},
        {"-W x=GRES:matlab@1", "'matlab'"},
        {"-W x=FLAGS:ADVRES", "flags=ADVRES is not known"},
        {"-l place=group=rack", "'group=rack'"},
        {"-l mem=16", "in bytes"},
        {"-l vmem=1gb", "not enforced"},
        {"-W run_count=2", "-W run_count is not known"},
        {"-W sandbox=private", "nothing is staged out"},
        {"-W sandbox=far", "not HOME or PRIVATE"},
        {"-W max_run_subjobs=2", "without -J"},
        {"-J 1-9%2 -W max_run_subjobs=3", "%2 is replaced"},
        {"-l select=1:scratch_local=10gb", "size is not counted"},
        {"-l jobfs=10GB", "size is not counted"},
        {"-l select=1:gpu_mem=40gb+1:ngpus=1", "no GPU is asked for"},
        {"-l gpu_cap=cuda80", "no GPU is asked for"},
        {"-l select=2,place=scatter:group=host", "'group=host'"},
        {"-l soft_walltime=1:00", "not enforced"},
        {"-l min_walltime=1:00,max_walltime=2:00", "it gets 00:02:00"},
        {"-l walltime=5,max_walltime=9", "max_walltime is ignored"},
        {"-o far:/x", "not copied to far"},
        {"-o x.$PBS_ARRAYID", "$PBS_ARRAYID"},
        {"-o x.`date`", "not run"},
        {"-o x -k oe", "overridden by -k"},
        {"-m e", "no mail"},
        {"-q a@far", "'far'"},
        {"-X", "without -I"},
        {"-c enabled", "not checkpointed"},
    };
    expect_diagnostics(cases, ARRAY_LEN(cases), false);
}

static void test_refusals(void **state)
{
    (void)state;
    static const struct diagnostic cases[] = {
        {"-l", "needs a value"},
        {"-l walltime", "NAME=VALUE"},
        {"-l nodes=", "NAME=VALUE"},
        {"-l nodes=0", "nodes=0"},
        {"-l nodes=-1", "nodes=-1"},
        {"-l nodes=1+", "nodes=1+"},
        {"-l nodes=1::ppn=2", "not a property"},
        {"-l nodes=1:walltime=5", "follow a comma"},
        {"-l nodes=$N", "expands no variables"},
        {"-l nodes=1:gpus=-1", "gpus"},
        {"-l nodes=1:mics=1", "Xeon Phi"},
        {"-l gpus=two", "'two'"},
        {"-l gpus=100", "no host has"},
        {"-l nodes=2,ngpus=3", "does not divide"},
        {"-l procs=5,tpn=2", "not a multiple"},
        {"-l gpu_mode=fast", "'fast'"},
        {"-l walltime=2h", "02:30:00"},
        {"-l mem=lots", "16gb"},
        {"-N 'a", "not closed"},
        {"-N 'a b'", "blank"},
        {"-p 1024", "1023"},
        {"-t 5-1", "-t"},
        {"-t 1-2%0", "-t"},
        {"-I -t 1-2", "interactive"},
        {"-j x", "oe"},
        {"-v 1A=2", "-v"},
        {"-W depend=beforeok:1", "not supported"},
        {"-W depend=afterok", "names no job"},
        {"-W depend=afterok:1.far", "another server"},
        {"-W depend=afterokarray:1[][2]", "count of members"},
        {"-W stagein=a@b:c", "not staged"},
        {"-W block=soon", "true or false"},
        {"-J 1-9 -W max_run_subjobs=0", "max_run_subjobs"},
        {"-t [1-9", "-t"},
        {"-t []", "-t"},
        {"-l ngpus=1,gpu_mem=40", "with a unit"},
        {"-l select=1:ngpus=1:gpu_mem=lots", "16gb"},
        {"-l select=1:ngpus=1:gpu_cap=cuda70|cuda80", "one least compute capability"},
        {"-l select=1:ngpus=1:gpu_cap=cuda70,cuda80", "NAME=VALUE"},
        {"-l select=1:accelerator=maybe", "true or false"},
        {"-l nodes=1:ppn=9999:ncpus=9999", "processors"},
        {"-l min_walltime=9,max_walltime=5", "longer than"},
        {"-l max_walltime=2h", "02:30:00"},
        {"-L tasks=1", "NUMA"},
        {"--mem=1", "unknown option"},
    };
    expect_diagnostics(cases, ARRAY_LEN(cases), true);
}

static void test_diagnostics_are_bounded(void **state)
{
    (void)state;
    AUTO_TEXT struct text script = {0};
    for (int i = 0; i <= BATCH_DIAGNOSTICS_MOST + 5; i++)
        text_add(&script, i ? "#PBS -N late\n" : "true\n");
    AUTO_TRIAL struct trial trial;
    trial_run(&trial, "", script.data, "");
    assert_null(batch_option_find(&trial.plan.options, "N"));
    assert_int_equal(trial.diags.warnings.count, BATCH_DIAGNOSTICS_MOST + 1);
    assert_string_equal(trial.diags.warnings.items[BATCH_DIAGNOSTICS_MOST], "and 5 more");
}

static void test_paths(void **state)
{
    (void)state;
    static const struct {
        const char *options;
        int member;
        const char *output, *errors;
    } cases[] = {
        {"", NO_INDEX, "/work/a_b.o12", "/work/a_b.e12"},
        {"-o x -e /y/", 3, "/work/x-3", "/y/a_b.e12-3"},
        {"-o x -e y -j eo", NO_INDEX, "/work/y", "/work/y"},
        {"-o x -e y -k e", NO_INDEX, "/work/x", "/home/a_b.e12"},
        {"-o x -k oed -j oe", NO_INDEX, "/work/x", "/work/x"},
        {"-o box:$DIR/${ID}x$NONE.$ -e ~/e", NO_INDEX, "/d/12[1]x.$", "/home/e"},
        {"-o /dev/null -e e.^array_index^", 0, "/dev/null", "/work/e.0"},
        {"-o '$(id)' -e a/b:c", NO_INDEX, "/work/$(id)", "/work/a/b:c"},
    };
    static const char variables[] = "DIR=/d\0ID=12[1]";
    AUTO_TEXT struct text environment = {0};
    text_add_bytes(&environment, variables, sizeof variables);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_TRIAL struct trial trial;
        trial_run(&trial, "", "", cases[i].options);
        struct pbs_path_facts facts = {
            &trial.plan.options, "a/b", {12, cases[i].member}, "/work", "/home",
            &environment,        NULL};
        AUTO_FREE char *output = pbs_path_of(&facts, BATCH_OUTPUT),
                       *errors = pbs_path_of(&facts, BATCH_ERRORS);
        if (!string_equal(output, cases[i].output) || !string_equal(errors, cases[i].errors))
            fail_msg("'%s': %s and %s", cases[i].options, output, errors);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_values),   cmocka_unit_test(test_warnings),
        cmocka_unit_test(test_refusals), cmocka_unit_test(test_diagnostics_are_bounded),
        cmocka_unit_test(test_paths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
