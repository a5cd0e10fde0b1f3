SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA gpulot;
ALTER SCHEMA gpulot OWNER TO lab;
CREATE FUNCTION gpulot.fence(held bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$ BEGIN RAISE 'another host schedules since epoch %', held; END $$;
ALTER FUNCTION gpulot.fence(held bigint) OWNER TO lab;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE gpulot.attempts (
    number bigint NOT NULL,
    member bigint NOT NULL,
    attempt bigint NOT NULL,
    state text NOT NULL,
    started_ms bigint,
    ended_ms bigint,
    exit_code bigint,
    signal bigint,
    reason text,
    run text
);
ALTER TABLE gpulot.attempts OWNER TO lab;
CREATE TABLE gpulot.cluster (
    format integer NOT NULL,
    id text NOT NULL,
    epoch bigint NOT NULL,
    leader text,
    migrations integer
);
ALTER TABLE gpulot.cluster OWNER TO lab;
CREATE TABLE gpulot.environments (
    id bigint NOT NULL,
    hash bigint NOT NULL,
    body bytea NOT NULL
);
ALTER TABLE gpulot.environments OWNER TO lab;
CREATE TABLE gpulot.hosts (
    name text NOT NULL,
    identity text NOT NULL,
    line bigint NOT NULL,
    seen_at timestamp with time zone NOT NULL
)
WITH (fillfactor='20');
ALTER TABLE gpulot.hosts OWNER TO lab;
CREATE TABLE gpulot.jobs (
    number bigint NOT NULL,
    member bigint NOT NULL,
    line text,
    state text NOT NULL,
    started_ms bigint,
    ended_ms bigint,
    exit_code bigint,
    signal bigint,
    reason text,
    run text,
    retried_as bigint,
    held_by bigint,
    revision bigint
);
ALTER TABLE gpulot.jobs OWNER TO lab;
CREATE SEQUENCE gpulot.lines
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER TABLE gpulot.lines OWNER TO lab;
CREATE UNLOGGED TABLE gpulot.mail (
    recipient text NOT NULL,
    id bigint NOT NULL,
    letter bytea NOT NULL
);
ALTER TABLE ONLY gpulot.mail ALTER COLUMN letter SET STORAGE EXTERNAL;
ALTER TABLE gpulot.mail OWNER TO lab;
CREATE UNLOGGED SEQUENCE gpulot.mail_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER TABLE gpulot.mail_id_seq OWNER TO lab;
ALTER SEQUENCE gpulot.mail_id_seq OWNED BY gpulot.mail.id;
CREATE TABLE gpulot.notes (
    topic text NOT NULL,
    key text NOT NULL,
    value text NOT NULL
);
ALTER TABLE gpulot.notes OWNER TO lab;
CREATE TABLE gpulot.revisions (
    number bigint NOT NULL,
    revision bigint NOT NULL,
    name text NOT NULL,
    priority bigint NOT NULL,
    request text NOT NULL,
    terms text NOT NULL
);
ALTER TABLE gpulot.revisions OWNER TO lab;
CREATE TABLE gpulot.submissions (
    number bigint NOT NULL,
    owner bigint NOT NULL,
    name text NOT NULL,
    priority bigint NOT NULL,
    foreground bigint NOT NULL,
    request text NOT NULL,
    terms text NOT NULL,
    submitted_ms bigint NOT NULL,
    environment bigint,
    nonce bigint,
    script text
);
ALTER TABLE gpulot.submissions OWNER TO lab;
ALTER TABLE ONLY gpulot.mail ALTER COLUMN id SET DEFAULT nextval('gpulot.mail_id_seq'::regclass);
INSERT INTO gpulot.cluster VALUES (1, '7e709452dfef', 1, 'box', 2);
INSERT INTO gpulot.environments VALUES (1, -3563797615704906883, '\x504154483d2f7573722f62696e3a2f62696e00484f4d453d2f686f6d6500544553545f4c41423d6336646433303030333034393466633262653435363132633638613365383931004153414e5f4f5054494f4e533d6c6f675f706174683d2f746d702f6770756c6f742d746573742d6c6a37626c7866342f73616e6974697a657200554253414e5f4f5054494f4e533d6c6f675f706174683d2f746d702f6770756c6f742d746573742d6c6a37626c7866342f73616e6974697a65723a7072696e745f737461636b74726163653d3100574f52443d636166e9004750554c4f545f484f4d453d2f686f6d652f73697465004750554c4f545f53494d554c4154453d2f746d702f6770756c6f742d746573742d6c6a37626c7866342f6d616368696e6532004750554c4f545f414c4c4f434154494f4e3d00');
INSERT INTO gpulot.hosts VALUES ('box', '1798617810101 18186', 1, '2026-12-30 08:03:30.203815+00');
INSERT INTO gpulot.jobs VALUES (1000001, -1, NULL, 'done', 1798617810222, 1798617810236, 0, NULL, NULL, '{"grant":{"tasks":[{"host":"box","group":0,"cpu_milli":0,"ram_mib":0}],"gpus":[{"task":0,"uuid":"GPU-00000000-1111-2222-3333-444444444444","card_uuid":"GPU-00000000-1111-2222-3333-444444444444","whole":true,"share_mib":null,"memory_milli":1000,"compute_milli":1000}],"max_tenants":0},"token":"e83903a224791cc90867597416fb6049","boot":"","since_ticks":0,"confined":false}', NULL, NULL, NULL);
INSERT INTO gpulot.jobs VALUES (1000004, 1, 'true', 'done', 1798617810289, 1798617810295, 0, NULL, NULL, '{"grant":{"tasks":[{"host":"box","group":0,"cpu_milli":0,"ram_mib":0}],"gpus":[{"task":0,"uuid":"GPU-00000001-1111-2222-3333-444444444444","card_uuid":"GPU-00000001-1111-2222-3333-444444444444","whole":true,"share_mib":null,"memory_milli":1000,"compute_milli":1000}],"max_tenants":0},"token":"0a802c814633f77088a5603647541952","boot":"","since_ticks":0,"confined":false}', NULL, NULL, NULL);
INSERT INTO gpulot.jobs VALUES (1000002, -1, NULL, 'failed', 1798617810253, 1798617810261, 1, NULL, 'exited with status 1', '{"grant":{"tasks":[{"host":"box","group":0,"cpu_milli":0,"ram_mib":0}],"gpus":[{"task":0,"uuid":"GPU-00000000-1111-2222-3333-444444444444","card_uuid":"GPU-00000000-1111-2222-3333-444444444444","whole":false,"share_mib":10240,"memory_milli":417,"compute_milli":0}],"max_tenants":0},"token":"1bb7150aa7a048310d5d5d10b7de6c17","boot":"","since_ticks":0,"confined":false}', NULL, NULL, NULL);
INSERT INTO gpulot.jobs VALUES (1000004, 2, 'exit 3', 'failed', 1798617810293, 1798617810296, 3, NULL, 'exited with status 3', '{"grant":{"tasks":[{"host":"box","group":0,"cpu_milli":0,"ram_mib":0}],"gpus":[{"task":0,"uuid":"GPU-00000000-1111-2222-3333-444444444444","card_uuid":"GPU-00000000-1111-2222-3333-444444444444","whole":true,"share_mib":null,"memory_milli":1000,"compute_milli":1000}],"max_tenants":0},"token":"c6eac95a3cc31d66607ae4cd643d7556","boot":"","since_ticks":0,"confined":false}', NULL, NULL, NULL);
INSERT INTO gpulot.jobs VALUES (1000003, 1, NULL, 'done', 1798617810268, 1798617810278, 0, NULL, NULL, '{"grant":{"tasks":[{"host":"box","group":0,"cpu_milli":0,"ram_mib":0}],"gpus":[{"task":0,"uuid":"GPU-00000000-1111-2222-3333-444444444444","card_uuid":"GPU-00000000-1111-2222-3333-444444444444","whole":true,"share_mib":null,"memory_milli":1000,"compute_milli":1000}],"max_tenants":0},"token":"e7b7234cdefa2d9f8d3652f525531cca","boot":"","since_ticks":0,"confined":false}', NULL, NULL, NULL);
INSERT INTO gpulot.jobs VALUES (1000003, 2, NULL, 'done', 1798617810279, 1798617810284, 0, NULL, NULL, '{"grant":{"tasks":[{"host":"box","group":0,"cpu_milli":0,"ram_mib":0}],"gpus":[{"task":0,"uuid":"GPU-00000000-1111-2222-3333-444444444444","card_uuid":"GPU-00000000-1111-2222-3333-444444444444","whole":true,"share_mib":null,"memory_milli":1000,"compute_milli":1000}],"max_tenants":0},"token":"b4df2466a006f6d199cc2334cf32fb38","boot":"","since_ticks":0,"confined":false}', NULL, NULL, NULL);
INSERT INTO gpulot.jobs VALUES (1000003, 3, NULL, 'done', 1798617810285, 1798617810289, 0, NULL, NULL, '{"grant":{"tasks":[{"host":"box","group":0,"cpu_milli":0,"ram_mib":0}],"gpus":[{"task":0,"uuid":"GPU-00000000-1111-2222-3333-444444444444","card_uuid":"GPU-00000000-1111-2222-3333-444444444444","whole":true,"share_mib":null,"memory_milli":1000,"compute_milli":1000}],"max_tenants":0},"token":"aa06921b10926dad79faaad621d96ac6","boot":"","since_ticks":0,"confined":false}', NULL, NULL, NULL);
INSERT INTO gpulot.jobs VALUES (1000005, -1, NULL, 'running', 1798617810332, NULL, NULL, NULL, NULL, '{"grant":{"tasks":[{"host":"box","group":0,"cpu_milli":0,"ram_mib":0}],"gpus":[{"task":0,"uuid":"GPU-00000000-1111-2222-3333-444444444444","card_uuid":"GPU-00000000-1111-2222-3333-444444444444","whole":true,"share_mib":null,"memory_milli":1000,"compute_milli":1000}],"max_tenants":0},"token":"2b07a126e626a996f0bca391dca123f2","boot":"","since_ticks":0,"confined":false,"span":{"parts":{"box":{"ready":false,"ended":false}},"going":true,"no_wait":false,"began":false,"decided":false,"end":{"state":"lost","reason":null,"exit_code":null,"signal":null,"ended_ms":null},"ended_ms":null,"signals":[]}}', NULL, NULL, NULL);
INSERT INTO gpulot.jobs VALUES (1000006, -1, NULL, 'held', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL);
INSERT INTO gpulot.jobs VALUES (1000007, -1, NULL, 'queued', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO gpulot.notes VALUES ('store', 'last_number', '1000000');
INSERT INTO gpulot.notes VALUES ('settings', '', 'history: {keep: 36500d}');
INSERT INTO gpulot.notes VALUES ('user_name', '0', 'root');
INSERT INTO gpulot.notes VALUES ('waited_for_all', '0', '1798617810310');
INSERT INTO gpulot.notes VALUES ('offer', 'box', '{"node":{"host":"box","simulated":true,"cpus":32,"ram_mib":262144,"driver":{"state":"ok","problem":null,"version":"580.65.06","cuda_version":"13.0"},"gpus":[{"uuid":"GPU-00000000-1111-2222-3333-444444444444","index":0,"minor":0,"pci_bus_id":"00000000:01:00.0","vendor":"nvidia","name":"NVIDIA RTX A5000","memory_mib":24564,"nominal_gib":24,"unified_memory":false,"memory_used_mib":null,"compute_capability":"8.6","gfx_target":null,"partition":null,"compute_mode":"default","health":"healthy","health_reason":null,"health_since":null,"failed_jobs":[],"last_xid":null,"ecc_corrected":null,"ecc_uncorrected":null,"row_remapping":null,"numa_node":null,"nvlink":[],"links":[],"mig_mode":null,"mig":[],"processes":[],"fabric_clique":null},{"uuid":"GPU-00000001-1111-2222-3333-444444444444","index":1,"minor":1,"pci_bus_id":"00000000:02:00.0","vendor":"nvidia","name":"NVIDIA RTX A5000","memory_mib":24564,"nominal_gib":24,"unified_memory":false,"memory_used_mib":null,"compute_capability":"8.6","gfx_target":null,"partition":null,"compute_mode":"default","health":"drained","health_reason":"kept (root)","health_since":"2026-12-30T08:03:30.319Z","failed_jobs":[],"last_xid":null,"ecc_corrected":null,"ecc_uncorrected":null,"row_remapping":null,"numa_node":null,"nvlink":[],"links":[],"mig_mode":null,"mig":[],"processes":[],"fabric_clique":null}],"labels":["gpulot/version=0.1.0","nvidia.com/cuda.driver-version.full=580.65.06","nvidia.com/cuda.driver-version.major=580","nvidia.com/cuda.driver-version.minor=65","nvidia.com/cuda.driver-version.revision=06","nvidia.com/cuda.driver.major=580","nvidia.com/cuda.driver.minor=65","nvidia.com/cuda.driver.rev=06","nvidia.com/cuda.runtime-version.full=13.0","nvidia.com/cuda.runtime-version.major=13","nvidia.com/cuda.runtime-version.minor=0","nvidia.com/cuda.runtime.major=13","nvidia.com/cuda.runtime.minor=0","nvidia.com/gpu.compute.major=8","nvidia.com/gpu.compute.minor=6","nvidia.com/gpu.count=2","nvidia.com/gpu.family=ampere","nvidia.com/gpu.machine=unknown","nvidia.com/gpu.memory=24564","nvidia.com/gpu.mode=unknown","nvidia.com/gpu.product=NVIDIA-RTX-A5000","nvidia.com/gpu.replicas=1","nvidia.com/gpu.sharing-strategy=none","nvidia.com/mig.capable=false","nvidia.com/mps.capable=false","nvidia.com/vgpu.present=false"],"may_set_modes":true},"marks":[{"uuid":"GPU-00000001-1111-2222-3333-444444444444","outside_mib":0,"blocker":null,"withheld":"is drained: kept (root)","mode_lock":null}],"drain":null,"problem":null,"logs":"/home/site/box/sim-0f3f3c4ff0b991de/logs/7e709452dfef","version":"0.1.0"}');
INSERT INTO gpulot.submissions VALUES (1000001, 0, 'ran', 0, 1, '{"groups":[{"count":1,"arrangement":"distinct_hosts","hosts":["box"],"gpus":1}]}', '{"argv":["true"],"caller":{"directory":"/","umask":18,"nice":0,"cpus":[]},"origin":"box","origin_name":"root","client_pid":18193,"client_ticks":560636}', 1798617810222, NULL, 6530929501395532948, NULL);
INSERT INTO gpulot.submissions VALUES (1000002, 0, 'failed', 0, 0, '{"groups":[{"count":1,"arrangement":"distinct_hosts","gpus":1,"share_mib":10240,"share_in_gib":true,"where":["memory >= 16G"]}]}', '{"argv":["false"],"caller":{"directory":"/","umask":18,"nice":0,"cpus":[0,1],"as":-1,"core":0,"cpu":-1,"data":-1,"fsize":-1,"memlock":8388608,"nofile":20000,"nproc":96345,"stack":8388608},"origin":"box","origin_name":"root"}', 1798617810252, 1, 7118376940073856540, NULL);
INSERT INTO gpulot.submissions VALUES (1000003, 0, 'array', -2, 0, '{"groups":[{"count":1,"arrangement":"distinct_hosts","gpus":1}]}', '{"argv":["true"],"caller":{"directory":"/","umask":18,"nice":0,"cpus":[0,1],"as":-1,"core":0,"cpu":-1,"data":-1,"fsize":-1,"memlock":8388608,"nofile":20000,"nproc":96345,"stack":8388608},"max_running":1,"origin":"box","origin_name":"root"}', 1798617810268, 1, 8256881042972898407, NULL);
INSERT INTO gpulot.submissions VALUES (1000004, 0, 'sweep', 0, 0, '{"groups":[{"count":1,"arrangement":"distinct_hosts","gpus":1}]}', '{"argv":[],"caller":{"directory":"/","umask":18,"nice":0,"cpus":[0,1],"as":-1,"core":0,"cpu":-1,"data":-1,"fsize":-1,"memlock":8388608,"nofile":20000,"nproc":96345,"stack":8388608},"origin":"box","origin_name":"root"}', 1798617810289, 1, 558897107652281609, NULL);
INSERT INTO gpulot.submissions VALUES (1000005, 0, 'running', 0, 0, '{"groups":[{"count":1,"arrangement":"distinct_hosts","gpus":1}],"time_limit_s":604800}', '{"argv":["sleep","600"],"caller":{"directory":"/","umask":18,"nice":0,"cpus":[0,1],"as":-1,"core":0,"cpu":-1,"data":-1,"fsize":-1,"memlock":8388608,"nofile":20000,"nproc":96345,"stack":8388608},"origin":"box","origin_name":"root"}', 1798617810332, 1, 622422158213231987, NULL);
INSERT INTO gpulot.submissions VALUES (1000006, 0, 'held', 0, 0, '{"groups":[{"count":1,"arrangement":"distinct_hosts","gpus":1}]}', '{"argv":["sh","-c","printf %s \"$WORD\""],"caller":{"directory":"/","umask":18,"nice":0,"cpus":[0,1],"as":-1,"core":0,"cpu":-1,"data":-1,"fsize":-1,"memlock":8388608,"nofile":20000,"nproc":96345,"stack":8388608},"origin":"box","origin_name":"root"}', 1798617810362, 1, 5070659108812545529, NULL);
INSERT INTO gpulot.submissions VALUES (1000007, 0, 'dependent', 0, 0, '{"groups":[{"count":1,"arrangement":"distinct_hosts","gpus":1}]}', '{"argv":["true"],"caller":{"directory":"/","umask":18,"nice":0,"cpus":[0,1],"as":-1,"core":0,"cpu":-1,"data":-1,"fsize":-1,"memlock":8388608,"nofile":20000,"nproc":96345,"stack":8388608},"after":[["ok","1000006"]],"origin":"box","origin_name":"root"}', 1798617810382, 1, 1675801191962301525, NULL);
SELECT pg_catalog.setval('gpulot.lines', 1, true);
SELECT pg_catalog.setval('gpulot.mail_id_seq', 49, true);
ALTER TABLE ONLY gpulot.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (number, member, attempt);
ALTER TABLE ONLY gpulot.environments
    ADD CONSTRAINT environments_pkey PRIMARY KEY (id);
ALTER TABLE ONLY gpulot.hosts
    ADD CONSTRAINT hosts_pkey PRIMARY KEY (name);
ALTER TABLE ONLY gpulot.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (number, member);
ALTER TABLE ONLY gpulot.mail
    ADD CONSTRAINT mail_pkey PRIMARY KEY (recipient, id);
ALTER TABLE ONLY gpulot.notes
    ADD CONSTRAINT notes_pkey PRIMARY KEY (topic, key);
ALTER TABLE ONLY gpulot.revisions
    ADD CONSTRAINT revisions_pkey PRIMARY KEY (number, revision);
ALTER TABLE ONLY gpulot.submissions
    ADD CONSTRAINT submissions_pkey PRIMARY KEY (number);
CREATE INDEX environments_by_hash ON gpulot.environments USING btree (hash);
CREATE INDEX jobs_by_end ON gpulot.jobs USING btree (ended_ms) WHERE (ended_ms IS NOT NULL);
CREATE INDEX jobs_live ON gpulot.jobs USING btree (number, member) WHERE (ended_ms IS NULL);
