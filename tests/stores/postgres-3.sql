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
CREATE TABLE gpulot.events (
    seq bigint NOT NULL,
    time_ms bigint NOT NULL,
    body text NOT NULL
);
ALTER TABLE gpulot.events OWNER TO lab;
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
    revision bigint,
    progress text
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
CREATE SEQUENCE gpulot.mail_id_seq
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
INSERT INTO gpulot.attempts VALUES (1000005, 2, 1, 'failed', 1798692046599, 1798692046607, 1, NULL, 'exited with status 1', '{"grant":{"tasks":[{"host":"box","group":0,"cpu_milli":0,"ram_mib":0}],"gpus":[{"task":0,"uuid":"GPU-00000000-1111-2222-3333-444444444444","card_uuid":"GPU-00000000-1111-2222-3333-444444444444","whole":true,"share_mib":null,"memory_milli":1000,"compute_milli":1000}],"max_tenants":0},"token":"70e6510de8eb93e3f676f578a824bfbf","boot":"","since_ticks":0,"confined":false,"steerable":true}');
INSERT INTO gpulot.cluster VALUES (1, '03a7a598cc9d', 1, 'box', 3);
INSERT INTO gpulot.environments VALUES (1, -7721154999414719602, '\x504154483d2f7573722f62696e3a2f62696e00484f4d453d2f686f6d6500544553545f4c41423d3530613564333633626137323466323339376463626362613634336139376431004153414e5f4f5054494f4e533d6c6f675f706174683d2f746d702f6770756c6f742d746573742d30757662707368322f73616e6974697a657200554253414e5f4f5054494f4e533d6c6f675f706174683d2f746d702f6770756c6f742d746573742d30757662707368322f73616e6974697a65723a7072696e745f737461636b74726163653d3100574f52443d636166e9004750554c4f545f484f4d453d2f686f6d652f73697465004750554c4f545f53494d554c4154453d2f746d702f6770756c6f742d746573742d30757662707368322f6d616368696e6532004750554c4f545f414c4c4f434154494f4e3d00');
INSERT INTO gpulot.events VALUES (1, 1798692046513, '{"event":"host_change","host":"box","state":"up","previous_state":null,"reason":null}');
INSERT INTO gpulot.events VALUES (2, 1798692046523, '{"event":"job_submit","id":"1000001","name":"ran","user":0,"state":"queued","exit_code":null,"reason":null,"gpus":null,"host":null,"attempt":null}');
INSERT INTO gpulot.events VALUES (3, 1798692046523, '{"event":"job_start","id":"1000001","name":"ran","user":0,"state":"running","exit_code":null,"reason":null,"gpus":"GPU-00000000-1111-2222-3333-444444444444","host":"box","attempt":1}');
INSERT INTO gpulot.events VALUES (4, 1798692046533, '{"event":"job_end","id":"1000001","name":"ran","user":0,"state":"done","exit_code":0,"reason":null,"gpus":"GPU-00000000-1111-2222-3333-444444444444","host":"box","attempt":1}');
INSERT INTO gpulot.events VALUES (5, 1798692046538, '{"event":"job_submit","id":"1000002","name":"failed","user":0,"state":"queued","exit_code":null,"reason":null,"gpus":null,"host":null,"attempt":null}');
INSERT INTO gpulot.events VALUES (6, 1798692046539, '{"event":"job_start","id":"1000002","name":"failed","user":0,"state":"running","exit_code":null,"reason":null,"gpus":"GPU-00000000-1111-2222-3333-444444444444","host":"box","attempt":1}');
INSERT INTO gpulot.events VALUES (7, 1798692046551, '{"event":"job_submit","id":"1000003","name":"array","user":0,"state":"queued","exit_code":null,"reason":null,"gpus":null,"host":null,"attempt":null}');
INSERT INTO gpulot.events VALUES (8, 1798692046551, '{"event":"job_start","id":"1000003.1","name":"array","user":0,"state":"running","exit_code":null,"reason":null,"gpus":"GPU-00000001-1111-2222-3333-444444444444","host":"box","attempt":1}');
INSERT INTO gpulot.events VALUES (9, 1798692046555, '{"event":"job_end","id":"1000002","name":"failed","user":0,"state":"failed","exit_code":1,"reason":"exited with status 1","gpus":"GPU-00000000-1111-2222-3333-444444444444","host":"box","attempt":1}');
INSERT INTO gpulot.events VALUES (10, 1798692046562, '{"event":"job_end","id":"1000003.1","name":"array","user":0,"state":"done","exit_code":0,"reason":null,"gpus":"GPU-00000001-1111-2222-3333-444444444444","host":"box","attempt":1}');
INSERT INTO gpulot.events VALUES (11, 1798692046562, '{"event":"job_start","id":"1000003.2","name":"array","user":0,"state":"running","exit_code":null,"reason":null,"gpus":"GPU-00000000-1111-2222-3333-444444444444","host":"box","attempt":1}');
INSERT INTO gpulot.events VALUES (12, 1798692046565, '{"event":"job_submit","id":"1000004","name":"sweep","user":0,"state":"queued","exit_code":null,"reason":null,"gpus":null,"host":null,"attempt":null}');
INSERT INTO gpulot.events VALUES (13, 1798692046565, '{"event":"job_start","id":"1000004.1","name":"sweep","user":0,"state":"running","exit_code":null,"reason":null,"gpus":"GPU-00000001-1111-2222-3333-444444444444","host":"box","attempt":1}');
INSERT INTO gpulot.events VALUES (14, 1798692046575, '{"event":"job_end","id":"1000003.2","name":"array","user":0,"state":"done","exit_code":0,"reason":null,"gpus":"GPU-00000000-1111-2222-3333-444444444444","host":"box","attempt":1}');
INSERT INTO gpulot.events VALUES (15, 1798692046575, '{"event":"job_end","id":"1000004.1","name":"sweep","user":0,"state":"done","exit_code":0,"reason":null,"gpus":"GPU-00000001-1111-2222-3333-444444444444","host":"box","attempt":1}');
INSERT INTO gpulot.events VALUES (16, 1798692046576, '{"event":"job_start","id":"1000004.2","name":"sweep","user":0,"state":"running","exit_code":null,"reason":null,"gpus":"GPU-00000000-1111-2222-3333-444444444444","host":"box","attempt":1}');
INSERT INTO gpulot.events VALUES (17, 1798692046576, '{"event":"job_start","id":"1000003.3","name":"array","user":0,"state":"running","exit_code":null,"reason":null,"gpus":"GPU-00000001-1111-2222-3333-444444444444","host":"box","attempt":1}');
INSERT INTO gpulot.events VALUES (18, 1798692046579, '{"event":"job_submit","id":"1000005","name":"grid-{x}","user":0,"state":"held","exit_code":null,"reason":null,"gpus":null,"host":null,"attempt":null}');
INSERT INTO gpulot.events VALUES (19, 1798692046590, '{"event":"job_update","id":"1000005.2","name":"grid-1","user":0,"state":"held","exit_code":null,"reason":"updated by root","gpus":null,"host":null,"attempt":null}');
INSERT INTO gpulot.events VALUES (20, 1798692046593, '{"event":"job_end","id":"1000003.3","name":"array","user":0,"state":"done","exit_code":0,"reason":null,"gpus":"GPU-00000001-1111-2222-3333-444444444444","host":"box","attempt":1}');
INSERT INTO gpulot.events VALUES (21, 1798692046593, '{"event":"job_end","id":"1000004.2","name":"sweep","user":0,"state":"failed","exit_code":3,"reason":"exited with status 3","gpus":"GPU-00000000-1111-2222-3333-444444444444","host":"box","attempt":1}');
INSERT INTO gpulot.events VALUES (22, 1798692046599, '{"event":"job_release","id":"1000005.1","name":"grid-0","user":0,"state":"queued","exit_code":null,"reason":null,"gpus":null,"host":null,"attempt":null}');
INSERT INTO gpulot.events VALUES (23, 1798692046599, '{"event":"job_release","id":"1000005.2","name":"grid-1","user":0,"state":"queued","exit_code":null,"reason":null,"gpus":null,"host":null,"attempt":null}');
INSERT INTO gpulot.events VALUES (24, 1798692046599, '{"event":"job_start","id":"1000005.2","name":"grid-1","user":0,"state":"running","exit_code":null,"reason":null,"gpus":"GPU-00000000-1111-2222-3333-444444444444","host":"box","attempt":1}');
INSERT INTO gpulot.events VALUES (25, 1798692046599, '{"event":"job_start","id":"1000005.1","name":"grid-0","user":0,"state":"running","exit_code":null,"reason":null,"gpus":"GPU-00000001-1111-2222-3333-444444444444","host":"box","attempt":1}');
INSERT INTO gpulot.events VALUES (26, 1798692046612, '{"event":"job_requeue","id":"1000005.2","name":"grid-1","user":0,"state":"queued","exit_code":1,"reason":"exited with status 1","gpus":"GPU-00000000-1111-2222-3333-444444444444","host":"box","attempt":1}');
INSERT INTO gpulot.events VALUES (27, 1798692046615, '{"event":"job_end","id":"1000005.1","name":"grid-0","user":0,"state":"done","exit_code":0,"reason":null,"gpus":"GPU-00000001-1111-2222-3333-444444444444","host":"box","attempt":1}');
INSERT INTO gpulot.events VALUES (28, 1798692047985, '{"event":"job_start","id":"1000005.2","name":"grid-1","user":0,"state":"running","exit_code":null,"reason":null,"gpus":"GPU-00000000-1111-2222-3333-444444444444","host":"box","attempt":2}');
INSERT INTO gpulot.events VALUES (29, 1798692047993, '{"event":"job_end","id":"1000005.2","name":"grid-1","user":0,"state":"failed","exit_code":1,"reason":"exited with status 1","gpus":"GPU-00000000-1111-2222-3333-444444444444","host":"box","attempt":2}');
INSERT INTO gpulot.events VALUES (30, 1798692048005, '{"event":"health_change","uuid":"GPU-00000001-1111-2222-3333-444444444444","index":1,"model":"NVIDIA RTX A5000","health":"drained","previous_health":"healthy","reason":"kept (root)","host":"box"}');
INSERT INTO gpulot.events VALUES (31, 1798692048016, '{"event":"job_submit","id":"1000006","name":"running","user":0,"state":"queued","exit_code":null,"reason":null,"gpus":null,"host":null,"attempt":null}');
INSERT INTO gpulot.events VALUES (32, 1798692048016, '{"event":"job_start","id":"1000006","name":"running","user":0,"state":"running","exit_code":null,"reason":null,"gpus":"GPU-00000000-1111-2222-3333-444444444444","host":"box","attempt":1}');
INSERT INTO gpulot.events VALUES (33, 1798692048041, '{"event":"job_submit","id":"1000007","name":"held","user":0,"state":"queued","exit_code":null,"reason":null,"gpus":null,"host":null,"attempt":null}');
INSERT INTO gpulot.events VALUES (34, 1798692048050, '{"event":"job_hold","id":"1000007","name":"held","user":0,"state":"held","exit_code":null,"reason":null,"gpus":null,"host":null,"attempt":null}');
INSERT INTO gpulot.events VALUES (35, 1798692048058, '{"event":"job_submit","id":"1000008","name":"dependent","user":0,"state":"queued","exit_code":null,"reason":null,"gpus":null,"host":null,"attempt":null}');
INSERT INTO gpulot.hosts VALUES ('box', '1798692046435 19153', 1, '2026-12-31 04:40:46.509288+00');
INSERT INTO gpulot.jobs VALUES (1000005, 2, NULL, 'failed', 1798692047985, 1798692047991, 1, NULL, 'exited with status 1', '{"grant":{"tasks":[{"host":"box","group":0,"cpu_milli":0,"ram_mib":0}],"gpus":[{"task":0,"uuid":"GPU-00000000-1111-2222-3333-444444444444","card_uuid":"GPU-00000000-1111-2222-3333-444444444444","whole":true,"share_mib":null,"memory_milli":1000,"compute_milli":1000}],"max_tenants":0},"token":"eadf3f19a5a950dac9c851cb3154d499","boot":"","since_ticks":0,"confined":false,"steerable":true}', NULL, NULL, 1, '{"attempts":1,"retries":1,"not_before_ms":1798692047607,"preempted_by":null,"preempted":[],"nonce":0}');
INSERT INTO gpulot.jobs VALUES (1000001, -1, NULL, 'done', 1798692046523, 1798692046531, 0, NULL, NULL, '{"grant":{"tasks":[{"host":"box","group":0,"cpu_milli":0,"ram_mib":0}],"gpus":[{"task":0,"uuid":"GPU-00000000-1111-2222-3333-444444444444","card_uuid":"GPU-00000000-1111-2222-3333-444444444444","whole":true,"share_mib":null,"memory_milli":1000,"compute_milli":1000}],"max_tenants":0},"token":"5f13661deae67f3870134f58e4a50d1e","boot":"","since_ticks":0,"confined":false,"steerable":true}', NULL, NULL, NULL, NULL);
INSERT INTO gpulot.jobs VALUES (1000002, -1, NULL, 'failed', 1798692046539, 1798692046550, 1, NULL, 'exited with status 1', '{"grant":{"tasks":[{"host":"box","group":0,"cpu_milli":0,"ram_mib":0}],"gpus":[{"task":0,"uuid":"GPU-00000000-1111-2222-3333-444444444444","card_uuid":"GPU-00000000-1111-2222-3333-444444444444","whole":false,"share_mib":10240,"memory_milli":417,"compute_milli":0}],"max_tenants":0},"token":"b74b91c6b01b7da9c73b0e0a227acf1f","boot":"","since_ticks":0,"confined":false,"steerable":true}', NULL, NULL, NULL, NULL);
INSERT INTO gpulot.jobs VALUES (1000003, 1, NULL, 'done', 1798692046551, 1798692046559, 0, NULL, NULL, '{"grant":{"tasks":[{"host":"box","group":0,"cpu_milli":0,"ram_mib":0}],"gpus":[{"task":0,"uuid":"GPU-00000001-1111-2222-3333-444444444444","card_uuid":"GPU-00000001-1111-2222-3333-444444444444","whole":true,"share_mib":null,"memory_milli":1000,"compute_milli":1000}],"max_tenants":0},"token":"25f43ed219b8b65ebd15cd8d22e15e77","boot":"","since_ticks":0,"confined":false,"steerable":true}', NULL, NULL, NULL, NULL);
INSERT INTO gpulot.jobs VALUES (1000003, 2, NULL, 'done', 1798692046562, 1798692046573, 0, NULL, NULL, '{"grant":{"tasks":[{"host":"box","group":0,"cpu_milli":0,"ram_mib":0}],"gpus":[{"task":0,"uuid":"GPU-00000000-1111-2222-3333-444444444444","card_uuid":"GPU-00000000-1111-2222-3333-444444444444","whole":true,"share_mib":null,"memory_milli":1000,"compute_milli":1000}],"max_tenants":0},"token":"a4d11973740a4b7a364034d24cbe85fa","boot":"","since_ticks":0,"confined":false,"steerable":true}', NULL, NULL, NULL, NULL);
INSERT INTO gpulot.jobs VALUES (1000004, 1, 'true', 'done', 1798692046565, 1798692046573, 0, NULL, NULL, '{"grant":{"tasks":[{"host":"box","group":0,"cpu_milli":0,"ram_mib":0}],"gpus":[{"task":0,"uuid":"GPU-00000001-1111-2222-3333-444444444444","card_uuid":"GPU-00000001-1111-2222-3333-444444444444","whole":true,"share_mib":null,"memory_milli":1000,"compute_milli":1000}],"max_tenants":0},"token":"ca03e3e3d1f864bf752487f79ccb8e51","boot":"","since_ticks":0,"confined":false,"steerable":true}', NULL, NULL, NULL, NULL);
INSERT INTO gpulot.jobs VALUES (1000007, -1, NULL, 'held', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL);
INSERT INTO gpulot.jobs VALUES (1000005, 1, NULL, 'done', 1798692046599, 1798692046610, 0, NULL, NULL, '{"grant":{"tasks":[{"host":"box","group":0,"cpu_milli":0,"ram_mib":0}],"gpus":[{"task":0,"uuid":"GPU-00000001-1111-2222-3333-444444444444","card_uuid":"GPU-00000001-1111-2222-3333-444444444444","whole":true,"share_mib":null,"memory_milli":1000,"compute_milli":1000}],"max_tenants":0},"token":"042f3f3029b92aaedb4cd7f6f246aba2","boot":"","since_ticks":0,"confined":false,"steerable":true}', NULL, NULL, NULL, NULL);
INSERT INTO gpulot.jobs VALUES (1000003, 3, NULL, 'done', 1798692046576, 1798692046587, 0, NULL, NULL, '{"grant":{"tasks":[{"host":"box","group":0,"cpu_milli":0,"ram_mib":0}],"gpus":[{"task":0,"uuid":"GPU-00000001-1111-2222-3333-444444444444","card_uuid":"GPU-00000001-1111-2222-3333-444444444444","whole":true,"share_mib":null,"memory_milli":1000,"compute_milli":1000}],"max_tenants":0},"token":"3d95bbf9e63ebcde34c2b7f0c40fc453","boot":"","since_ticks":0,"confined":false,"steerable":true}', NULL, NULL, NULL, NULL);
INSERT INTO gpulot.jobs VALUES (1000004, 2, 'exit 3', 'failed', 1798692046576, 1798692046587, 3, NULL, 'exited with status 3', '{"grant":{"tasks":[{"host":"box","group":0,"cpu_milli":0,"ram_mib":0}],"gpus":[{"task":0,"uuid":"GPU-00000000-1111-2222-3333-444444444444","card_uuid":"GPU-00000000-1111-2222-3333-444444444444","whole":true,"share_mib":null,"memory_milli":1000,"compute_milli":1000}],"max_tenants":0},"token":"af011f707f9e3a344fbda83aa60e065c","boot":"","since_ticks":0,"confined":false,"steerable":true}', NULL, NULL, NULL, NULL);
INSERT INTO gpulot.jobs VALUES (1000008, -1, NULL, 'queued', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO gpulot.jobs VALUES (1000006, -1, NULL, 'running', 1798692048016, NULL, NULL, NULL, NULL, '{"grant":{"tasks":[{"host":"box","group":0,"cpu_milli":0,"ram_mib":0}],"gpus":[{"task":0,"uuid":"GPU-00000000-1111-2222-3333-444444444444","card_uuid":"GPU-00000000-1111-2222-3333-444444444444","whole":true,"share_mib":null,"memory_milli":1000,"compute_milli":1000}],"max_tenants":0},"token":"5817848b4d880fa6dd4e6c589db02c55","boot":"","since_ticks":0,"confined":false,"pid":19203,"steerable":true,"span":{"parts":{"box":{"ready":false,"ended":false}},"going":true,"no_wait":false,"began":false,"decided":false,"end":{"state":"lost","reason":null,"exit_code":null,"signal":null,"ended_ms":null},"ended_ms":null,"signals":[]}}', NULL, NULL, NULL, NULL);
INSERT INTO gpulot.notes VALUES ('store', 'last_number', '1000000');
INSERT INTO gpulot.notes VALUES ('instance', 'box', 'd1b4b63ca945a0b8');
INSERT INTO gpulot.notes VALUES ('store', 'server', '{"epoch":1,"version":729,"timeline":"00000001","tables":"16423","synchronous":false,"start":"1798692046.169584","unchecked":0}');
INSERT INTO gpulot.notes VALUES ('settings', '', 'history: {keep: 36500d}');
INSERT INTO gpulot.notes VALUES ('event_health', 'box', 'up');
INSERT INTO gpulot.notes VALUES ('user_name', '0', 'root');
INSERT INTO gpulot.notes VALUES ('usage', '0', '0.11367199506018501 1798692046615');
INSERT INTO gpulot.notes VALUES ('waited_for_all', '0', '1798692047996 1798692046609 0');
INSERT INTO gpulot.notes VALUES ('event_health', 'GPU-00000001-1111-2222-3333-444444444444', 'drained');
INSERT INTO gpulot.notes VALUES ('offer', 'box', '{"node":{"host":"box","simulated":true,"cpus":32,"ram_mib":262144,"driver":{"state":"ok","problem":null,"version":"580.65.06","cuda_version":"13.0"},"gpus":[{"uuid":"GPU-00000000-1111-2222-3333-444444444444","index":0,"minor":0,"pci_bus_id":"00000000:01:00.0","vendor":"nvidia","name":"NVIDIA RTX A5000","memory_mib":24564,"memory_reserved_mib":0,"nominal_gib":24,"unified_memory":false,"memory_used_mib":null,"compute_capability":"8.6","gfx_target":null,"partition":null,"compute_mode":"default","mps":false,"health":"healthy","health_reason":null,"health_since":null,"failed_jobs":[],"last_xid":null,"ecc_corrected":null,"ecc_uncorrected":null,"row_remapping":null,"recovery_action":null,"fabric":null,"numa_node":null,"nvlink":[],"links":[],"mig_mode":null,"mig":[],"processes":[],"fabric_clique":null,"transient":false},{"uuid":"GPU-00000001-1111-2222-3333-444444444444","index":1,"minor":1,"pci_bus_id":"00000000:02:00.0","vendor":"nvidia","name":"NVIDIA RTX A5000","memory_mib":24564,"memory_reserved_mib":0,"nominal_gib":24,"unified_memory":false,"memory_used_mib":null,"compute_capability":"8.6","gfx_target":null,"partition":null,"compute_mode":"default","mps":false,"health":"drained","health_reason":"kept (root)","health_since":"2026-12-31T04:40:48.004Z","failed_jobs":[],"last_xid":null,"ecc_corrected":null,"ecc_uncorrected":null,"row_remapping":null,"recovery_action":null,"fabric":null,"numa_node":null,"nvlink":[],"links":[],"mig_mode":null,"mig":[],"processes":[],"fabric_clique":null,"transient":false}],"labels":["gpulot/version=0.1.0","nvidia.com/cuda.driver-version.full=580.65.06","nvidia.com/cuda.driver-version.major=580","nvidia.com/cuda.driver-version.minor=65","nvidia.com/cuda.driver-version.revision=06","nvidia.com/cuda.driver.major=580","nvidia.com/cuda.driver.minor=65","nvidia.com/cuda.driver.rev=06","nvidia.com/cuda.runtime-version.full=13.0","nvidia.com/cuda.runtime-version.major=13","nvidia.com/cuda.runtime-version.minor=0","nvidia.com/cuda.runtime.major=13","nvidia.com/cuda.runtime.minor=0","nvidia.com/gpu.compute.major=8","nvidia.com/gpu.compute.minor=6","nvidia.com/gpu.count=2","nvidia.com/gpu.family=ampere","nvidia.com/gpu.machine=unknown","nvidia.com/gpu.memory=24564","nvidia.com/gpu.mode=unknown","nvidia.com/gpu.product=NVIDIA-RTX-A5000","nvidia.com/gpu.replicas=1","nvidia.com/gpu.sharing-strategy=none","nvidia.com/mig.capable=false","nvidia.com/mps.capable=false","nvidia.com/vgpu.present=false"],"may_set_modes":true},"steers":true,"marks":[{"uuid":"GPU-00000001-1111-2222-3333-444444444444","outside_mib":0,"blocker":null,"withheld":"is drained: kept (root)","mode_lock":null,"brief":false}],"drain":null,"problem":null,"logs":"/home/site/box/sim-a54acb3e3a92eb01/logs/03a7a598cc9d","lineage":"d1f2e7186c32817cd09215a8056ba9e1","version":"0.1.0"}');
INSERT INTO gpulot.notes VALUES ('rollback', 'stamp', '1798692048058');
INSERT INTO gpulot.revisions VALUES (1000005, 1, 'grid-{x}', 3, '{"groups":[{"count":1,"arrangement":"distinct_hosts","gpus":1}]}', '{"argv":["test","{x}","=","0"],"caller":{"directory":"/","umask":18,"nice":0,"cpus":[0,1],"as":-1,"core":0,"cpu":-1,"data":-1,"fsize":-1,"memlock":8388608,"nofile":20000,"nproc":96345,"stack":8388608,"hard":{"memlock":8388608,"nofile":20000,"nproc":96345}},"grid":["x=0,1"],"retries":1,"origin":"box","origin_name":"root"}');
INSERT INTO gpulot.submissions VALUES (1000001, 0, 'ran', 0, 1, '{"groups":[{"count":1,"arrangement":"distinct_hosts","hosts":["box"],"gpus":1}]}', '{"argv":["true"],"caller":{"directory":"/","umask":18,"nice":0,"cpus":[],"hard":{}},"steerable":true,"origin":"box","origin_name":"root","client_pid":19160,"client_ticks":1673180}', 1798692046523, NULL, 986678181423073020, NULL);
INSERT INTO gpulot.submissions VALUES (1000002, 0, 'failed', 0, 0, '{"groups":[{"count":1,"arrangement":"distinct_hosts","gpus":1,"share_mib":10240,"share_in_gib":true,"where":["memory >= 16G"]}]}', '{"argv":["false"],"caller":{"directory":"/","umask":18,"nice":0,"cpus":[0,1],"as":-1,"core":0,"cpu":-1,"data":-1,"fsize":-1,"memlock":8388608,"nofile":20000,"nproc":96345,"stack":8388608,"hard":{"memlock":8388608,"nofile":20000,"nproc":96345}},"origin":"box","origin_name":"root"}', 1798692046538, 1, 5392921019035246047, NULL);
INSERT INTO gpulot.submissions VALUES (1000003, 0, 'array', -2, 0, '{"groups":[{"count":1,"arrangement":"distinct_hosts","gpus":1}]}', '{"argv":["true"],"caller":{"directory":"/","umask":18,"nice":0,"cpus":[0,1],"as":-1,"core":0,"cpu":-1,"data":-1,"fsize":-1,"memlock":8388608,"nofile":20000,"nproc":96345,"stack":8388608,"hard":{"memlock":8388608,"nofile":20000,"nproc":96345}},"max_running":1,"origin":"box","origin_name":"root"}', 1798692046551, 1, 1432801568699768967, NULL);
INSERT INTO gpulot.submissions VALUES (1000004, 0, 'sweep', 0, 0, '{"groups":[{"count":1,"arrangement":"distinct_hosts","gpus":1}]}', '{"argv":[],"caller":{"directory":"/","umask":18,"nice":0,"cpus":[0,1],"as":-1,"core":0,"cpu":-1,"data":-1,"fsize":-1,"memlock":8388608,"nofile":20000,"nproc":96345,"stack":8388608,"hard":{"memlock":8388608,"nofile":20000,"nproc":96345}},"origin":"box","origin_name":"root"}', 1798692046565, 1, 1257926734459228907, NULL);
INSERT INTO gpulot.submissions VALUES (1000005, 0, 'grid-{x}', 0, 0, '{"groups":[{"count":1,"arrangement":"distinct_hosts","gpus":1}]}', '{"argv":["test","{x}","=","0"],"caller":{"directory":"/","umask":18,"nice":0,"cpus":[0,1],"as":-1,"core":0,"cpu":-1,"data":-1,"fsize":-1,"memlock":8388608,"nofile":20000,"nproc":96345,"stack":8388608,"hard":{"memlock":8388608,"nofile":20000,"nproc":96345}},"grid":["x=0,1"],"retries":1,"origin":"box","origin_name":"root"}', 1798692046579, 1, 7995221654334588969, NULL);
INSERT INTO gpulot.submissions VALUES (1000006, 0, 'running', 0, 0, '{"groups":[{"count":1,"arrangement":"distinct_hosts","gpus":1}],"time_limit_s":604800}', '{"argv":["sleep","600"],"caller":{"directory":"/","umask":18,"nice":0,"cpus":[0,1],"as":-1,"core":0,"cpu":-1,"data":-1,"fsize":-1,"memlock":8388608,"nofile":20000,"nproc":96345,"stack":8388608,"hard":{"memlock":8388608,"nofile":20000,"nproc":96345}},"origin":"box","origin_name":"root"}', 1798692048016, 1, 2372154763549441147, NULL);
INSERT INTO gpulot.submissions VALUES (1000007, 0, 'held', 0, 0, '{"groups":[{"count":1,"arrangement":"distinct_hosts","gpus":1}]}', '{"argv":["sh","-c","printf %s \"$WORD\""],"caller":{"directory":"/","umask":18,"nice":0,"cpus":[0,1],"as":-1,"core":0,"cpu":-1,"data":-1,"fsize":-1,"memlock":8388608,"nofile":20000,"nproc":96345,"stack":8388608,"hard":{"memlock":8388608,"nofile":20000,"nproc":96345}},"origin":"box","origin_name":"root"}', 1798692048041, 1, 7970053746545742490, NULL);
INSERT INTO gpulot.submissions VALUES (1000008, 0, 'dependent', 0, 0, '{"groups":[{"count":1,"arrangement":"distinct_hosts","gpus":1}]}', '{"argv":["true"],"caller":{"directory":"/","umask":18,"nice":0,"cpus":[0,1],"as":-1,"core":0,"cpu":-1,"data":-1,"fsize":-1,"memlock":8388608,"nofile":20000,"nproc":96345,"stack":8388608,"hard":{"memlock":8388608,"nofile":20000,"nproc":96345}},"after":[["ok","1000007"]],"origin":"box","origin_name":"root"}', 1798692048058, 1, 4600135298863741200, NULL);
SELECT pg_catalog.setval('gpulot.lines', 1, true);
SELECT pg_catalog.setval('gpulot.mail_id_seq', 65, true);
ALTER TABLE ONLY gpulot.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (number, member, attempt);
ALTER TABLE ONLY gpulot.environments
    ADD CONSTRAINT environments_pkey PRIMARY KEY (id);
ALTER TABLE ONLY gpulot.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (seq);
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
