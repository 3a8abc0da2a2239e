BEGIN TRANSACTION;
CREATE TABLE actions (
	id TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	thread_id TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	label TEXT NOT NULL, 
	effect TEXT, 
	user TEXT, 
	data TEXT NOT NULL, 
	schema TEXT NOT NULL, 
	reply_seq INTEGER NOT NULL, 
	result_seq INTEGER NOT NULL, 
	created_at DOUBLE NOT NULL, 
	status TEXT NOT NULL, 
	args TEXT NOT NULL, 
	proposed_args TEXT, 
	version INTEGER NOT NULL, 
	vetted_version INTEGER NOT NULL, 
	rule TEXT NOT NULL, 
	approvals TEXT NOT NULL, 
	decided_by TEXT, 
	decided_at DOUBLE, 
	reason TEXT, 
	comment TEXT, 
	escalated INTEGER NOT NULL, 
	attempts INTEGER NOT NULL, 
	started_at DOUBLE, 
	retry_until DOUBLE, 
	may_be_running INTEGER NOT NULL, 
	result_json TEXT, 
	cause TEXT, 
	ended_at DOUBLE, 
	revision INTEGER NOT NULL, 
	expires_at DOUBLE, 
	told TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "actions" VALUES('act_01MBG8GMQMZY7Q8KKC1SK55FZ1','default','t1','refund_order','Refund','money','alice','{}','{"type":"object","properties":{"order_id":{"type":"string","pattern":"^\\d{13}$"},"refund_amount":{"type":"number","exclusiveMinimum":0}},"required":["order_id","refund_amount"]}',1,2,1.79906336024451589577e+09,'succeeded','{"order_id":"2024010112345","refund_amount":10.00}',NULL,1,1,'{"approvals":1,"roles":[],"expires_in":null,"self_approval":false,"auto_limit":1,"escalate_after":null,"escalate_to":[]}','[{"by":"bob","roles":[],"at":"2027-01-04T11:49:20.252450Z","digest":"db66056e5bcacd5b17840324a16520de166106eec3594b8474dfd7046235658c"}]','bob',1799063360.25245,NULL,NULL,0,1,1.79906336026058793066e+09,NULL,0,'{"refunded":10.00}',NULL,1.79906336026287698741e+09,3,NULL,'succeeded');
INSERT INTO "actions" VALUES('act_01MBG8GMRJD1YT3DGHXX0KR2SD','default','t1','refund_order','Refund','money','alice','{"shop":1}','{"type":"object","properties":{"order_id":{"type":"string","pattern":"^\\d{13}$"},"refund_amount":{"type":"number","exclusiveMinimum":0}},"required":["order_id","refund_amount"]}',7,8,1.79906336027444601058e+09,'pending','{"order_id":"2024010112345","refund_amount":59.90}',NULL,1,1,'{"approvals":1,"roles":[],"expires_in":null,"self_approval":false,"auto_limit":1,"escalate_after":null,"escalate_to":[]}','[]',NULL,NULL,NULL,NULL,0,0,NULL,NULL,0,NULL,NULL,NULL,0,NULL,NULL);
CREATE TABLE approvers (
	token_hash TEXT NOT NULL, 
	name TEXT NOT NULL, 
	roles TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	revoked_at DOUBLE, 
	expires_at DOUBLE, 
	PRIMARY KEY (token_hash)
)
 WITHOUT ROWID

;
CREATE TABLE audit (
	seq INTEGER NOT NULL, 
	at DOUBLE NOT NULL, 
	event TEXT NOT NULL, 
	action_id TEXT, 
	actor TEXT, 
	digest TEXT NOT NULL, 
	hash TEXT NOT NULL, 
	PRIMARY KEY (seq)
);
INSERT INTO "audit" VALUES(1,1.79906336024451565737e+09,'proposed','act_01MBG8GMQMZY7Q8KKC1SK55FZ1','model','d0d20945ef2647cb465d8f2aa4a2e8803713ec8bf7bee2c23f83faa3bb6a41bd','21b6ddbbb0a6e4e8208c767a81156cfdce04d376be35ff6de29207e914e4653e');
INSERT INTO "audit" VALUES(2,1.79906336025244975086e+09,'approved','act_01MBG8GMQMZY7Q8KKC1SK55FZ1','bob','160f3f5bc2c438e753a025cc380efc9c3b37195bbfb0ed4699cf300e2b77c3e3','6cafacba5c52702cf6a87ae73eb92864ee304e1e6315438c1d18315e9408afb6');
INSERT INTO "audit" VALUES(3,1.79906336026058769226e+09,'started','act_01MBG8GMQMZY7Q8KKC1SK55FZ1','signoff','ca92c08bed58f28072665194b30b17939b95bf01dfe8e5bed8a3b2215f008623','8c9e9d2ef8b6e78859ff5d7ce07a24d57c877be171d1a4c1acd5d0aa5d6dd173');
INSERT INTO "audit" VALUES(4,1.79906336026287698741e+09,'succeeded','act_01MBG8GMQMZY7Q8KKC1SK55FZ1','signoff','2e10de60e9f4d57657438c12ba66d19c6d64dbd86295f0477aa3568d6a6c6dc8','35e7c4e36c2a37d5f92b6fa5f0e041a3de222780291367dc40bcbf71c2e10267');
INSERT INTO "audit" VALUES(5,1.79906336027444601058e+09,'proposed','act_01MBG8GMRJD1YT3DGHXX0KR2SD','model','2e833f07196093717ab510d02a681939c2a82e04ba9958029d4da5a796f42d90','b9587203a9181eb03ca15bdff4c7f79367119d09521053d9727e78c261ca10ea');
CREATE TABLE audit_payloads (
	seq INTEGER NOT NULL, 
	user TEXT, 
	salt TEXT NOT NULL, 
	payload TEXT NOT NULL, 
	PRIMARY KEY (seq)
);
INSERT INTO "audit_payloads" VALUES(1,'alice','bf76432798c5ac0697ad68720f97fe68','{"user":"alice","thread_id":"t1","status":"pending","tool":"refund_order","args":{"order_id":"2024010112345","refund_amount":10.00},"rule":{"approvals":1,"roles":[],"expires_in":null,"self_approval":false,"auto_limit":1,"escalate_after":null,"escalate_to":[]},"raw_arguments":"{\"order_id\":\"2024010112345\",\"refund_amount\":10.00}"}');
INSERT INTO "audit_payloads" VALUES(2,'alice','32dfa3cd4f11c469ac162d48bb248dd6','{"user":"alice","thread_id":"t1","status":"approved","by":"bob","roles":[],"comment":null,"args":{"order_id":"2024010112345","refund_amount":10.00},"version":1,"rule":{"approvals":1,"roles":[],"expires_in":null,"self_approval":false,"auto_limit":1,"escalate_after":null,"escalate_to":[]}}');
INSERT INTO "audit_payloads" VALUES(3,'alice','b3e58b494a5926abba71d6681fcf58e7','{"user":"alice","thread_id":"t1","status":"running","attempt":1,"args":{"order_id":"2024010112345","refund_amount":10.00}}');
INSERT INTO "audit_payloads" VALUES(4,'alice','2eedc39e38c0e3d56a75596adafe4e28','{"user":"alice","thread_id":"t1","status":"succeeded","outcome":"succeeded","cause":null,"result":"{\"refunded\":10.00}"}');
INSERT INTO "audit_payloads" VALUES(5,'alice','b5fe03440d0db59fcd5840f2082226ac','{"user":"alice","thread_id":"t1","status":"pending","tool":"refund_order","args":{"order_id":"2024010112345","refund_amount":59.90},"rule":{"approvals":1,"roles":[],"expires_in":null,"self_approval":false,"auto_limit":1,"escalate_after":null,"escalate_to":[]},"raw_arguments":"{\"order_id\":\"2024010112345\",\"refund_amount\":59.90}"}');
CREATE TABLE checkpoints (
	thread_id TEXT NOT NULL, 
	namespace TEXT NOT NULL, 
	id TEXT NOT NULL, 
	parent_id TEXT, 
	body BLOB, 
	writes BLOB NOT NULL, 
	message_count INTEGER, 
	PRIMARY KEY (thread_id, namespace, id)
);
INSERT INTO "checkpoints" VALUES('t1','','1f20834e-0ae6-6b13-8006-b2918ce0b826',NULL,X'92A76D73677061636BC501D79287A17604A27473D920323032372D30312D30345431313A34393A32302E3237353830372B30303A3030A26964D92431663230383334652D306165362D366231332D383030362D623239313863653062383236AE6368616E6E656C5F76616C75657382A57265706C79C0B26272616E63683A746F3A617070726F76616CC0B06368616E6E656C5F76657273696F6E7387A95F5F73746172745F5F02A57265706C7908AF6272616E63683A746F3A726F75746503AF6272616E63683A746F3A6D6F64656C07AF6272616E63683A746F3A677561726408B16272616E63683A746F3A6578656375746506B26272616E63683A746F3A617070726F76616C08AD76657273696F6E735F7365656E86A95F5F696E7075745F5F80A95F5F73746172745F5F81A95F5F73746172745F5F01A5726F75746581AF6272616E63683A746F3A726F75746502A56D6F64656C81AF6272616E63683A746F3A6D6F64656C06A5677561726481AF6272616E63683A746F3A677561726407A76578656375746581B16272616E63683A746F3A6578656375746505B0757064617465645F6368616E6E656C7392B26272616E63683A746F3A617070726F76616CA57265706C7983A6736F75726365A46C6F6F70A47374657006A7706172656E747380',X'92A76D73677061636BC4B39194D92461346330343463632D396364332D323837382D303766652D626432373930616666626366FDAD5F5F696E746572727570745F5F91C7780293AF6C616E6767726170682E7479706573A9496E7465727275707483A576616C756591BE6163745F30314D424738474D524A44315954334447485858304B52325344A26964D9203934386163376537306634623061373934373234366361376232376330363438AF726573706F6E73655F736368656D61C0',9);
CREATE TABLE messages (
	thread_id TEXT NOT NULL, 
	seq INTEGER NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (thread_id, seq)
)
 WITHOUT ROWID

;
INSERT INTO "messages" VALUES('t1',0,'{"role":"user","content":"Refund 10"}');
INSERT INTO "messages" VALUES('t1',1,'{"role":"assistant","content":null,"tool_calls":[{"id":"call_1","type":"function","function":{"name":"refund_order","arguments":"{\"order_id\":\"2024010112345\",\"refund_amount\":10.00}"}}]}');
INSERT INTO "messages" VALUES('t1',2,'{"role":"tool","tool_call_id":"call_1","content":"{\"refunded\":10.00}"}');
INSERT INTO "messages" VALUES('t1',3,'{"role":"assistant","content":"Refunded."}');
INSERT INTO "messages" VALUES('t1',4,'{"role":"user","content":"Refund 59.90"}');
INSERT INTO "messages" VALUES('t1',5,'{"role":"assistant","content":null,"tool_calls":[{"id":"call_2","type":"function","function":{"name":"query_order","arguments":"{\"order_id\":\"2024010112345\"}"}}]}');
INSERT INTO "messages" VALUES('t1',6,'{"role":"tool","tool_call_id":"call_2","content":"{\"order_id\":\"2024010112345\",\"paid\":100.00}"}');
INSERT INTO "messages" VALUES('t1',7,'{"role":"assistant","content":null,"tool_calls":[{"id":"call_3","type":"function","function":{"name":"refund_order","arguments":"{\"order_id\":\"2024010112345\",\"refund_amount\":59.90}"}}]}');
CREATE TABLE notifications (
	seq INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	receiver TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	thread_id TEXT NOT NULL, 
	user TEXT, 
	body TEXT NOT NULL, 
	attempts INTEGER NOT NULL, 
	due_at DOUBLE NOT NULL, 
	error TEXT, 
	PRIMARY KEY (seq)
);
CREATE TABLE receivers (
	agent TEXT NOT NULL, 
	name TEXT NOT NULL, 
	seen_at DOUBLE, 
	claim TEXT, 
	free_at DOUBLE DEFAULT '0' NOT NULL, 
	PRIMARY KEY (agent, name)
)
 WITHOUT ROWID

;
CREATE TABLE requests (
	"key" TEXT NOT NULL, 
	thread_id TEXT NOT NULL, 
	seq INTEGER NOT NULL, 
	PRIMARY KEY ("key")
)
 WITHOUT ROWID

;
INSERT INTO "requests" VALUES('677beb62529ce1b375e853c231a739c39e41be00e448b9416c7836053a427513','t1',4);
CREATE TABLE results (
	thread_id TEXT NOT NULL, 
	id TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (thread_id, id)
);
CREATE TABLE signoff_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT signoff_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "signoff_version" VALUES('0001');
CREATE TABLE threads (
	id TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	user TEXT, 
	data TEXT NOT NULL, 
	status TEXT NOT NULL, 
	window_start INTEGER NOT NULL, 
	signals INTEGER NOT NULL, 
	lease TEXT, 
	wake_at DOUBLE, 
	failures INTEGER NOT NULL, 
	error TEXT, 
	created_at DOUBLE NOT NULL, 
	updated_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "threads" VALUES('t1','default','alice','{"shop": 1}','waiting',0,2,NULL,NULL,0,NULL,1.7990633602319595814e+09,1.79906336027602410318e+09);
CREATE INDEX actions_by_age ON actions (created_at, id, status, tool, effect, agent, expires_at);
CREATE INDEX actions_of_thread ON actions (thread_id);
CREATE INDEX actions_of_user ON actions (user, ended_at, created_at, id);
CREATE INDEX actions_unfinished ON actions (created_at, id, status, tool, effect, agent, expires_at, ended_at) WHERE ended_at IS NULL;
CREATE INDEX audit_of_action ON audit (action_id);
CREATE INDEX notifications_due ON notifications (agent, receiver, due_at, seq);
CREATE INDEX notifications_of_thread ON notifications (thread_id, receiver, seq);
CREATE INDEX requests_of_thread ON requests (thread_id);
CREATE INDEX threads_due ON threads (agent, wake_at) WHERE wake_at IS NOT NULL;
COMMIT;
