BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE evidence (
	kind TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	state TEXT NOT NULL, 
	PRIMARY KEY (kind, fingerprint)
);
INSERT INTO "evidence" VALUES('default','f','{"requests":2,"chances":1,"at":1000000000.0,"rates":{"simple: pass":[0.9972312513520695,1.9972312513520696,1,1000000000.0,-1,0.3333333333333333],"pass":[0.9972312513520695,1.9972312513520696,1,1000000000.0,-1,0.3333333333333333]},"means":{"cheap cache_read":[0.0,2.0,0,1000000000.0,0,1],"cheap cache_write":[0.0,2.0,0,1000000000.0,0,1],"cheap output":[40.0,2.0,0,1000000000.0,0,1],"simple: cheap output":[40.0,2.0,0,1000000000.0,0,1],"strong cache_read":[0.0,1,0,1000000000.0,0,1],"strong cache_write":[0.0,1,0,1000000000.0,0,1],"strong visible":[20,1,0,1000000000.0,0,1],"simple: strong visible":[20,1,0,1000000000.0,0,1],"strong reasoning":[0,1,0,1000000000.0,0,1],"simple: strong reasoning":[0,1,0,1000000000.0,0,1]}}');
INSERT INTO "evidence" VALUES('good','f','{"requests":1,"chances":0,"at":1000000000.0,"rates":{"simple: pass":[1.0,1.0,0,1000000000.0,1,1],"pass":[1.0,1.0,0,1000000000.0,1,1]},"means":{"cheap cache_read":[0.0,1,0,1000000000.0,0,1],"cheap cache_write":[0.0,1,0,1000000000.0,0,1],"cheap output":[20,1,0,1000000000.0,0,1],"simple: cheap output":[20,1,0,1000000000.0,0,1],"audit small":[0,1,0,1000000000.0,0,1]}}');
CREATE TABLE requests (
	id TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	key_name TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	bucket TEXT, 
	outcome TEXT NOT NULL, 
	served_by TEXT, 
	trace_id TEXT NOT NULL, 
	status INTEGER NOT NULL, 
	cost_usd DOUBLE NOT NULL, 
	baseline_usd DOUBLE NOT NULL, 
	estimated BOOLEAN NOT NULL, 
	duration_s DOUBLE NOT NULL, 
	receipt TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "requests" VALUES('req_1',1000000000.0,'backend','default','simple','small','cheap','t',200,0.001,0.01,0,0.1,'{"request_id":"req_1","trace_id":"t","kind":"default","bucket":"simple","outcome":"small","attempts":[{"stage":"cheap","model":"cheap","cost_usd":0.001,"usage":{"input_tokens":100,"output_tokens":20},"duration_s":0.1}],"cost_usd":0.001,"baseline_usd":0.01,"estimated":false,"served_by":"cheap","plan":""}');
INSERT INTO "requests" VALUES('req_2',1000000000.0,'backend','default','simple','large','cheap','t',200,0.011,0.01,0,0.1,'{"request_id":"req_2","trace_id":"t","kind":"default","bucket":"simple","outcome":"large","attempts":[{"stage":"cheap","model":"cheap","cost_usd":0.001,"usage":{"input_tokens":100,"output_tokens":20},"duration_s":0.1,"gate":"schema","reason":"breaks `type`: at #/a"},{"stage":"strong","model":"strong","cost_usd":0.01,"usage":{"input_tokens":100,"output_tokens":20},"duration_s":0.5}],"cost_usd":0.011,"baseline_usd":0.01,"estimated":false,"served_by":"cheap","plan":""}');
CREATE TABLE side_runs (
	id TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	key_name TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	purpose TEXT NOT NULL, 
	outcome TEXT NOT NULL, 
	spent_usd DOUBLE NOT NULL, 
	agreed BOOLEAN, 
	receipt TEXT NOT NULL, 
	pair TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "side_runs" VALUES('req_2',1000000000.0,'backend','good','shadow','small',0.001,1,'{"request_id":"req_2","trace_id":"t","kind":"good","bucket":"simple","outcome":"small","attempts":[{"stage":"cheap","model":"cheap","cost_usd":0.001,"usage":{"input_tokens":100,"output_tokens":20},"duration_s":0.1}],"cost_usd":0.001,"baseline_usd":0.01,"estimated":false,"served_by":"cheap","plan":""}',NULL);
CREATE TABLE totals (
	measure TEXT NOT NULL, 
	start BIGINT NOT NULL, 
	kind TEXT NOT NULL, 
	label TEXT NOT NULL, 
	value DOUBLE NOT NULL, 
	PRIMARY KEY (measure, start, kind, label)
);
INSERT INTO "totals" VALUES('audit',999993600,'good','agreed',1.0);
INSERT INTO "totals" VALUES('cascade',999993600,'default','baseline_usd',0.02);
INSERT INTO "totals" VALUES('cascade',999993600,'default','cheap_first',2.0);
INSERT INTO "totals" VALUES('cascade',999993600,'default','cheap_usd',0.002);
INSERT INTO "totals" VALUES('cascade',999993600,'default','escalated',1.0);
INSERT INTO "totals" VALUES('gate',999993600,'default','schema: breaks `type`',1.0);
INSERT INTO "totals" VALUES('key_requests',999993600,'default','backend',2.0);
INSERT INTO "totals" VALUES('key_spend',999993600,'default','backend',0.012);
INSERT INTO "totals" VALUES('key_spend',999993600,'good','backend',0.001);
INSERT INTO "totals" VALUES('latency',999993600,'default','large 117',1.0);
INSERT INTO "totals" VALUES('latency',999993600,'default','small 117',1.0);
INSERT INTO "totals" VALUES('outcome',999993600,'default','large',1.0);
INSERT INTO "totals" VALUES('outcome',999993600,'default','small',1.0);
INSERT INTO "totals" VALUES('shadow_cascade',999993600,'good','baseline_usd',0.01);
INSERT INTO "totals" VALUES('shadow_cascade',999993600,'good','cheap_first',1.0);
INSERT INTO "totals" VALUES('shadow_cascade',999993600,'good','cheap_usd',0.001);
INSERT INTO "totals" VALUES('shadow_cost',999993600,'good','baseline',0.01);
INSERT INTO "totals" VALUES('shadow_cost',999993600,'good','cascade',0.001);
INSERT INTO "totals" VALUES('shadow_outcome',999993600,'good','small',1.0);
INSERT INTO "totals" VALUES('spend',999997200,'default','baseline',0.02);
INSERT INTO "totals" VALUES('spend',999997200,'default','served',0.012);
INSERT INTO "totals" VALUES('spend',999997200,'good','shadow',0.001);
CREATE INDEX ix_requests_at ON requests (at);
CREATE INDEX ix_side_runs_at ON side_runs (at);
COMMIT;
