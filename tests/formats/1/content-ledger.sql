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
INSERT INTO "evidence" VALUES('default','92aaa6502f7af5dd','{"requests":5,"chances":6,"at":1799061431.3535972,"rates":{"medium: pass":[3.994462451152157,4.994462433936386,6,1799061431.3535972,2,0.5995565090503442],"pass":[3.994462451152157,4.994462433936386,6,1799061431.3535972,2,0.5995565090503442],"medium: rescue text 0.2":[1.0,1.0,6,1799061431.3471594,1,1],"rescue text 0.2":[1.0,1.0,6,1799061431.3471594,1,1]},"means":{"strong cache_read":[0.799999628700995,4.999999073461764,4,1799061431.3471594,0,1],"strong cache_write":[0.0,4.999999073461764,4,1799061431.3471594,0,1],"strong visible":[109.99997682799771,4.999999073461764,4,1799061431.3471594,0,1],"medium: strong visible":[109.99997682799771,4.999999073461764,4,1799061431.3471594,0,1],"strong reasoning":[59.99997215257462,4.999999073461764,4,1799061431.3471594,0,1],"medium: strong reasoning":[59.99997215257462,4.999999073461764,4,1799061431.3471594,0,1],"cheap cache_read":[0.0,4.999999931136914,6,1799061431.3535972,0,1],"cheap cache_write":[0.0,4.999999931136914,6,1799061431.3535972,0,1],"cheap output":[99.99999862273827,4.999999931136914,6,1799061431.3535972,0,1],"medium: cheap output":[99.99999862273827,4.999999931136914,6,1799061431.3535972,0,1],"audit small":[1.0,2.999999965568457,6,1799061431.3535972,0,1],"hint cache_read":[0.0,1,5,1799061431.3471594,0,1],"hint cache_write":[0.0,1,5,1799061431.3471594,0,1],"audit shepherded":[0,1,6,1799061431.3471594,0,1]}}');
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
INSERT INTO "requests" VALUES('req_01a2e06ae3676b7bea431312db11c8a4',1.79906143117360186583e+09,'backend','default','medium','large','strong','65041b61d8e97c0f0dd8379c8e0f35ad',200,0.00308,0.00308,0,3.0629904999841528479e-02,'{"request_id":"req_01a2e06ae3676b7bea431312db11c8a4","trace_id":"65041b61d8e97c0f0dd8379c8e0f35ad","kind":"default","bucket":"medium","outcome":"large","attempts":[{"stage":"strong","model":"strong","cost_usd":0.00308,"usage":{"input_tokens":1000,"output_tokens":90,"cache_read_tokens":800,"reasoning_tokens":60},"duration_s":0.026}],"cost_usd":0.00308,"baseline_usd":0.00308,"estimated":false,"served_by":"strong","plan":"forced by mode: shadow"}');
INSERT INTO "requests" VALUES('req_01a2e06ae3bd5cc8dc23080b48bcbf26',1.79906143124518895148e+09,'backend','default','medium','large','strong','ff5552126683a14dd889c18d1e84e004',200,0.00044,0.00044,0,1.65182149999054672662e-02,'{"request_id":"req_01a2e06ae3bd5cc8dc23080b48bcbf26","trace_id":"ff5552126683a14dd889c18d1e84e004","kind":"default","bucket":"medium","outcome":"large","attempts":[{"stage":"strong","model":"strong","cost_usd":0.00044,"usage":{"input_tokens":100,"output_tokens":20},"duration_s":0.009}],"cost_usd":0.00044,"baseline_usd":0.00044,"estimated":false,"served_by":"strong","plan":"forced by mode: shadow"}');
INSERT INTO "requests" VALUES('req_01a2e06ae3f1f42afcbe5476ac9d6b41',1.79906143129377341267e+09,'backend','default','medium','large','strong','487d8ae0873a1eb69bf962a6c9043bf1',200,0.00044,0.00044,0,1.19691280001461564097e-02,'{"request_id":"req_01a2e06ae3f1f42afcbe5476ac9d6b41","trace_id":"487d8ae0873a1eb69bf962a6c9043bf1","kind":"default","bucket":"medium","outcome":"large","attempts":[{"stage":"strong","model":"strong","cost_usd":0.00044,"usage":{"input_tokens":100,"output_tokens":20},"duration_s":0.0078}],"cost_usd":0.00044,"baseline_usd":0.00044,"estimated":false,"served_by":"strong","plan":"forced by mode: shadow"}');
INSERT INTO "requests" VALUES('req_01a2e06ae41500776d7dd93be32a31c2',1.79906143132959747319e+09,'backend','default','medium','large','strong','63ace2b4323fbaf0511a9b6d8654ca74',200,0.00044,0.00044,0,1.24686200001633551437e-02,'{"request_id":"req_01a2e06ae41500776d7dd93be32a31c2","trace_id":"63ace2b4323fbaf0511a9b6d8654ca74","kind":"default","bucket":"medium","outcome":"large","attempts":[{"stage":"strong","model":"strong","cost_usd":0.00044,"usage":{"input_tokens":100,"output_tokens":20},"duration_s":0.0114}],"cost_usd":0.00044,"baseline_usd":0.00044,"estimated":false,"served_by":"strong","plan":"forced by mode: shadow"}');
INSERT INTO "requests" VALUES('req_01a2e06ae42cea43c50bebd23b96516b',1.79906143134715938575e+09,'backend','default','medium','large','strong','0b2576afbdabdf48d84e10c5acf2a9fa',200,0.00044,0.00044,0,6.9858060001024568919e-03,'{"request_id":"req_01a2e06ae42cea43c50bebd23b96516b","trace_id":"0b2576afbdabdf48d84e10c5acf2a9fa","kind":"default","bucket":"medium","outcome":"large","attempts":[{"stage":"strong","model":"strong","cost_usd":0.00044,"usage":{"input_tokens":100,"output_tokens":20},"duration_s":0.0033}],"cost_usd":0.00044,"baseline_usd":0.00044,"estimated":false,"served_by":"strong","plan":"forced by mode: shadow"}');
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
INSERT INTO "side_runs" VALUES('req_01a2e06ae3676b7bea431312db11c8a4',1.79906143120287203792e+09,'backend','default','shadow','small',4.4e-05,1,'{"request_id":"req_01a2e06ae3676b7bea431312db11c8a4","trace_id":"65041b61d8e97c0f0dd8379c8e0f35ad","kind":"default","bucket":"medium","outcome":"small","attempts":[{"stage":"cheap","model":"cheap","cost_usd":0.000044,"usage":{"input_tokens":100,"output_tokens":20},"duration_s":0.0114}],"cost_usd":0.000044,"baseline_usd":0.00308,"estimated":false,"served_by":"cheap","plan":"cheap first since the kind does not learn"}','{"id":"req_01a2e06ae3676b7bea431312db11c8a4","messages":[{"role":"user","content":"A private question. case-bbffdef2f7b747bcab589882ab612b4f"}],"cheap":{"model":"cheap","text":"The answer is 7.","finish_reason":"stop","usage":{"prompt_tokens":100,"completion_tokens":20,"total_tokens":120}},"strong":{"model":"strong","text":"The answer is 7.","finish_reason":"stop","usage":{"prompt_tokens":1000,"completion_tokens":90,"total_tokens":1090,"prompt_tokens_details":{"cached_tokens":800},"completion_tokens_details":{"reasoning_tokens":60}}}}');
INSERT INTO "side_runs" VALUES('req_01a2e06ae3bd5cc8dc23080b48bcbf26',1.7990614312568922043e+09,'backend','default','shadow','small',4.4e-05,1,'{"request_id":"req_01a2e06ae3bd5cc8dc23080b48bcbf26","trace_id":"ff5552126683a14dd889c18d1e84e004","kind":"default","bucket":"medium","outcome":"small","attempts":[{"stage":"cheap","model":"cheap","cost_usd":0.000044,"usage":{"input_tokens":100,"output_tokens":20},"duration_s":0.008}],"cost_usd":0.000044,"baseline_usd":0.00044,"estimated":false,"served_by":"cheap","plan":"cheap first since the kind does not learn"}','{"id":"req_01a2e06ae3bd5cc8dc23080b48bcbf26","messages":[{"role":"user","content":"A private question. case-675f08d4808b4563b9c288ea2ed7486f"}],"tools":[{"type":"function","function":{"name":"weather","parameters":{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}}}],"tool_choice":"required","cheap":{"model":"cheap","text":"","tool_calls":[{"id":"call_3fc0b67dedc54d43913c09caa2c8d7d8","type":"function","function":{"name":"weather","arguments":"{\"city\": \"Zürich\"}"}}],"finish_reason":"tool_calls","usage":{"prompt_tokens":100,"completion_tokens":20,"total_tokens":120}},"strong":{"model":"strong","text":"","tool_calls":[{"id":"call_873357f6dbd840548eeb2b0d5e56333b","type":"function","function":{"name":"weather","arguments":"{\"city\": \"Zürich\"}"}}],"finish_reason":"tool_calls","usage":{"prompt_tokens":100,"completion_tokens":20,"total_tokens":120}}}');
INSERT INTO "side_runs" VALUES('req_01a2e06ae3f1f42afcbe5476ac9d6b41',1.79906143133968377109e+09,'backend','default','shadow','shepherded',0.000528,1,'{"request_id":"req_01a2e06ae3f1f42afcbe5476ac9d6b41","trace_id":"487d8ae0873a1eb69bf962a6c9043bf1","kind":"default","bucket":"medium","outcome":"shepherded","attempts":[{"stage":"cheap","model":"cheap","cost_usd":0.000044,"usage":{"input_tokens":100,"output_tokens":20},"duration_s":0.0094,"gate":"empty_or_hedged","reason":"opens with a hedge"},{"stage":"hint","model":"strong","cost_usd":0.00044,"usage":{"input_tokens":100,"output_tokens":20},"duration_s":0.0153,"hint":{"form":"text","share":0.2}},{"stage":"retry","model":"cheap","cost_usd":0.000044,"usage":{"input_tokens":100,"output_tokens":20},"duration_s":0.0095,"hint":{"form":"text","share":0.2}}],"cost_usd":0.000528,"baseline_usd":0.00044,"estimated":false,"served_by":"cheap","plan":"cheap first since the kind does not learn","hint_decision":"bought: hint and retry cost $0.007500; rescuing 70% of $0.024200 saves $0.016940"}','{"id":"req_01a2e06ae3f1f42afcbe5476ac9d6b41","messages":[{"role":"user","content":"A private question. case-7f9096fac8f8449cb3e2bd03fbf6222e"}],"cheap":{"model":"cheap","text":"I''m sorry, but I cannot help with that question, however much I would like to.","finish_reason":"stop","usage":{"prompt_tokens":100,"completion_tokens":20,"total_tokens":120}},"strong":{"model":"strong","text":"The answer is 12.","finish_reason":"stop","usage":{"prompt_tokens":100,"completion_tokens":20,"total_tokens":120}},"hints":[{"form":"text","share":0.2,"hint":"Count the nails first.","text":"Count the nails first. The answer is 12."}]}');
INSERT INTO "side_runs" VALUES('req_01a2e06ae41500776d7dd93be32a31c2',1.79906143134351158147e+09,'backend','default','shadow','small',4.4e-05,NULL,'{"request_id":"req_01a2e06ae41500776d7dd93be32a31c2","trace_id":"63ace2b4323fbaf0511a9b6d8654ca74","kind":"default","bucket":"medium","outcome":"small","attempts":[{"stage":"cheap","model":"cheap","cost_usd":0.000044,"usage":{"input_tokens":100,"output_tokens":20},"duration_s":0.0094}],"cost_usd":0.000044,"baseline_usd":0.00044,"estimated":false,"served_by":"cheap","plan":"cheap first since the kind does not learn"}','{"id":"req_01a2e06ae41500776d7dd93be32a31c2","messages":[{"role":"user","content":"A private question. case-ecb654610ab141ccb79ba780bf65128f"}],"tests":{"setup":"import math","visible":["assert add(1, 2) == 3"]},"cheap":{"model":"cheap","text":"```python\ndef add(a, b):\n    return a + b\n```","finish_reason":"stop","usage":{"prompt_tokens":100,"completion_tokens":20,"total_tokens":120}},"strong":{"model":"strong","text":"```python\ndef add(a, b):\n    return a + b\n```","finish_reason":"stop","usage":{"prompt_tokens":100,"completion_tokens":20,"total_tokens":120}}}');
INSERT INTO "side_runs" VALUES('req_01a2e06ae42cea43c50bebd23b96516b',1.7990614313535971641e+09,'backend','default','shadow','small',4.4e-05,0,'{"request_id":"req_01a2e06ae42cea43c50bebd23b96516b","trace_id":"0b2576afbdabdf48d84e10c5acf2a9fa","kind":"default","bucket":"medium","outcome":"small","attempts":[{"stage":"cheap","model":"cheap","cost_usd":0.000044,"usage":{"input_tokens":100,"output_tokens":20},"duration_s":0.003}],"cost_usd":0.000044,"baseline_usd":0.00044,"estimated":false,"served_by":"cheap","plan":"cheap first since the kind does not learn"}','{"id":"req_01a2e06ae42cea43c50bebd23b96516b","messages":[{"role":"user","content":"A private question. case-3893ffd865ac4302bd926adcb4a185d4"}],"response_format":{"type":"json_schema","json_schema":{"name":"answer","schema":{"type":"object","required":["total"]},"strict":false}},"cheap":{"model":"cheap","text":"{\"total\": 5}","finish_reason":"stop","usage":{"prompt_tokens":100,"completion_tokens":20,"total_tokens":120}},"strong":{"model":"strong","text":"{\"total\": 6}","finish_reason":"stop","usage":{"prompt_tokens":100,"completion_tokens":20,"total_tokens":120}}}');
CREATE TABLE totals (
	measure TEXT NOT NULL, 
	start BIGINT NOT NULL, 
	kind TEXT NOT NULL, 
	label TEXT NOT NULL, 
	value DOUBLE NOT NULL, 
	PRIMARY KEY (measure, start, kind, label)
);
INSERT INTO "totals" VALUES('audit',1799020800,'default','agreed',3.0);
INSERT INTO "totals" VALUES('audit',1799020800,'default','disagreed',1.0);
INSERT INTO "totals" VALUES('audit',1799020800,'default','not_comparable',1.0);
INSERT INTO "totals" VALUES('key_requests',1799020800,'default','backend',5.0);
INSERT INTO "totals" VALUES('key_spend',1799020800,'default','backend',5.54399999999999944927e-03);
INSERT INTO "totals" VALUES('latency',1799020800,'default','large 50',1.0);
INSERT INTO "totals" VALUES('latency',1799020800,'default','large 63',1.0);
INSERT INTO "totals" VALUES('latency',1799020800,'default','large 64',1.0);
INSERT INTO "totals" VALUES('latency',1799020800,'default','large 72',1.0);
INSERT INTO "totals" VALUES('latency',1799020800,'default','large 87',1.0);
INSERT INTO "totals" VALUES('outcome',1799020800,'default','large',5.0);
INSERT INTO "totals" VALUES('shadow_cascade',1799020800,'default','baseline_usd',4.84000000000000055178e-03);
INSERT INTO "totals" VALUES('shadow_cascade',1799020800,'default','cheap_first',5.0);
INSERT INTO "totals" VALUES('shadow_cascade',1799020800,'default','cheap_usd',2.19999999999999980727e-04);
INSERT INTO "totals" VALUES('shadow_cascade',1799020800,'default','escalated',1.0);
INSERT INTO "totals" VALUES('shadow_cascade',1799020800,'default','hints',1.0);
INSERT INTO "totals" VALUES('shadow_cascade',1799020800,'default','rescued',1.0);
INSERT INTO "totals" VALUES('shadow_cost',1799020800,'default','baseline',4.84000000000000055178e-03);
INSERT INTO "totals" VALUES('shadow_cost',1799020800,'default','cascade',0.000704);
INSERT INTO "totals" VALUES('shadow_gate',1799020800,'default','empty_or_hedged: opens with a hedge',1.0);
INSERT INTO "totals" VALUES('shadow_outcome',1799020800,'default','shepherded',1.0);
INSERT INTO "totals" VALUES('shadow_outcome',1799020800,'default','small',4.0);
INSERT INTO "totals" VALUES('spend',1799060400,'default','baseline',4.84000000000000055178e-03);
INSERT INTO "totals" VALUES('spend',1799060400,'default','served',4.84000000000000055178e-03);
INSERT INTO "totals" VALUES('spend',1799060400,'default','shadow',0.000704);
CREATE INDEX ix_requests_at ON requests (at);
CREATE INDEX ix_side_runs_at ON side_runs (at);
COMMIT;
