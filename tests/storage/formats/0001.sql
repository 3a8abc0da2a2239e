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
	asked TEXT, 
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
INSERT INTO "actions" VALUES('act_01MBG9ZXYTKRKF8ATBDCBNV0PR','default','t1','refund_order','Refund','money','alice','{}','{"type":"object","properties":{"order_id":{"type":"string","pattern":"^\\d{13}$"},"refund_amount":{"type":"number","exclusiveMinimum":0}},"required":["order_id","refund_amount"]}',1,2,1.79906490978710198406e+09,'succeeded','{"order_id":"2024010112345","refund_amount":10.00}',NULL,NULL,1,1,'{"approvals":1,"roles":[],"expires_in":null,"self_approval":false,"auto_limit":1,"escalate_after":null,"escalate_to":[]}','[{"by":"bob","roles":[],"at":"2027-01-04T12:15:09.796514Z","digest":"eb68155391069627b53a130314c88318acebc24d7cc774a55996fc3b38405480"}]','bob',1.79906490979651403428e+09,NULL,NULL,0,1,1.79906490980382394789e+09,NULL,0,'{"refunded":10.00}',NULL,1.79906490980562210079e+09,3,NULL,'succeeded');
INSERT INTO "actions" VALUES('act_01MBG9ZXZSA9DQHR75J2087ECZ','default','t1','refund_order','Refund','money','alice','{"shop":1}','{"type":"object","properties":{"order_id":{"type":"string","pattern":"^\\d{13}$"},"refund_amount":{"type":"number","exclusiveMinimum":0}},"required":["order_id","refund_amount"]}',7,8,1.79906490981720495222e+09,'pending','{"order_id":"2024010112345","refund_amount":59.90}',NULL,NULL,1,1,'{"approvals":1,"roles":[],"expires_in":null,"self_approval":false,"auto_limit":1,"escalate_after":null,"escalate_to":[]}','[]',NULL,NULL,NULL,NULL,0,0,NULL,NULL,0,NULL,NULL,NULL,0,NULL,NULL);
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
INSERT INTO "audit" VALUES(1,1.79906490978710246085e+09,'proposed','act_01MBG9ZXYTKRKF8ATBDCBNV0PR','model','46931e37a072fce9860b01d9dd37eb749ed8957f574ff4e9413c1af2f0ee32e0','df93c2ec54601c6441ce8311931c1f136a77d2692bdabb0b28c79ef7be860dd4');
INSERT INTO "audit" VALUES(2,1.79906490979651427272e+09,'approved','act_01MBG9ZXYTKRKF8ATBDCBNV0PR','bob','b95dda2a242f6d0e609dbf9f7b9d3f157c487ea57ed58ca67d4e2949549bbe37','d9514c5624858f92594cd65e9a17420696f0934b6d44de128f4196eb3d17e561');
INSERT INTO "audit" VALUES(3,1.79906490980382442477e+09,'started','act_01MBG9ZXYTKRKF8ATBDCBNV0PR','signoff','4b849c8a2ff2bab859180c2a09e8dec1131ce125d3cf5cf77dcbac97e01bef46','ea390ff081c91bb8fc77c5f98f3cb26b27a2796687a36475939f4f28b39daa0a');
INSERT INTO "audit" VALUES(4,1.79906490980562210079e+09,'succeeded','act_01MBG9ZXYTKRKF8ATBDCBNV0PR','signoff','a24643a6295ad67efdceb75c67d0d36d0a670a1ad0840cad8896d60510923a66','bf04dbb2e01c40762910f1977f7ce1cb432121458cb924ffabe94888d87a0215');
INSERT INTO "audit" VALUES(5,1.79906490981720471383e+09,'proposed','act_01MBG9ZXZSA9DQHR75J2087ECZ','model','5fd368cd0f7a31440519312d907666b9cc0270816f902e788258649ded858286','ee6cc375bd29a3ea202539650d5e71ea71a03f0fcfb7588945dfab9cbcf81282');
CREATE TABLE audit_payloads (
	seq INTEGER NOT NULL, 
	user TEXT, 
	salt TEXT NOT NULL, 
	payload TEXT NOT NULL, 
	PRIMARY KEY (seq)
);
INSERT INTO "audit_payloads" VALUES(1,'alice','520ac27c4522da7058f229f2e36fa57e','{"user":"alice","thread_id":"t1","status":"pending","tool":"refund_order","args":{"order_id":"2024010112345","refund_amount":10.00},"rule":{"approvals":1,"roles":[],"expires_in":null,"self_approval":false,"auto_limit":1,"escalate_after":null,"escalate_to":[]},"raw_arguments":"{\"order_id\":\"2024010112345\",\"refund_amount\":10.00}","cause":null}');
INSERT INTO "audit_payloads" VALUES(2,'alice','50df51fed5d05f591a107581a4618049','{"user":"alice","thread_id":"t1","status":"approved","by":"bob","roles":[],"comment":null,"args":{"order_id":"2024010112345","refund_amount":10.00},"version":1,"rule":{"approvals":1,"roles":[],"expires_in":null,"self_approval":false,"auto_limit":1,"escalate_after":null,"escalate_to":[]}}');
INSERT INTO "audit_payloads" VALUES(3,'alice','695517e735e9b5deba559df30874fef9','{"user":"alice","thread_id":"t1","status":"running","attempt":1,"args":{"order_id":"2024010112345","refund_amount":10.00}}');
INSERT INTO "audit_payloads" VALUES(4,'alice','7f5d8dea8fafcc7f3bbbe3ea4e2ded41','{"user":"alice","thread_id":"t1","status":"succeeded","outcome":"succeeded","cause":null,"result":"{\"refunded\":10.00}"}');
INSERT INTO "audit_payloads" VALUES(5,'alice','92ddc316ccbb97772a8ea853f84010b2','{"user":"alice","thread_id":"t1","status":"pending","tool":"refund_order","args":{"order_id":"2024010112345","refund_amount":59.90},"rule":{"approvals":1,"roles":[],"expires_in":null,"self_approval":false,"auto_limit":1,"escalate_after":null,"escalate_to":[]},"raw_arguments":"{\"order_id\":\"2024010112345\",\"refund_amount\":59.90}","cause":null}');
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
INSERT INTO "checkpoints" VALUES('t1','','1f208387-c47e-64ed-8006-991edde70e25',NULL,X'92A76D73677061636BC501D79287A17604A27473D920323032372D30312D30345431323A31353A30392E3831383731362B30303A3030A26964D92431663230383338372D633437652D363465642D383030362D393931656464653730653235AE6368616E6E656C5F76616C75657382A57265706C79C0B26272616E63683A746F3A617070726F76616CC0B06368616E6E656C5F76657273696F6E7387A95F5F73746172745F5F02A57265706C7908AF6272616E63683A746F3A726F75746503AF6272616E63683A746F3A6D6F64656C07AF6272616E63683A746F3A677561726408B16272616E63683A746F3A6578656375746506B26272616E63683A746F3A617070726F76616C08AD76657273696F6E735F7365656E86A95F5F696E7075745F5F80A95F5F73746172745F5F81A95F5F73746172745F5F01A5726F75746581AF6272616E63683A746F3A726F75746502A56D6F64656C81AF6272616E63683A746F3A6D6F64656C06A5677561726481AF6272616E63683A746F3A677561726407A76578656375746581B16272616E63683A746F3A6578656375746505B0757064617465645F6368616E6E656C7392B26272616E63683A746F3A617070726F76616CA57265706C7983A6736F75726365A46C6F6F70A47374657006A7706172656E747380',X'92A76D73677061636BC4B39194D92432626331376131352D373964392D336366372D326265322D313534633564333635653531FDAD5F5F696E746572727570745F5F91C7780293AF6C616E6767726170682E7479706573A9496E7465727275707483A576616C756591BE6163745F30314D4247395A585A5341394451485237354A3230383745435AA26964D9203339323839646631393738353364313935626461373636643938336561343163AF726573706F6E73655F736368656D61C0',9);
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
INSERT INTO "threads" VALUES('t1','default','alice','{"shop": 1}','waiting',0,2,NULL,NULL,0,NULL,1.79906490977346277234e+09,1.79906490981895184509e+09);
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
