BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0003');
CREATE TABLE calls (
	id INTEGER NOT NULL, 
	owner TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	conversation_id TEXT, 
	model TEXT NOT NULL, 
	purpose TEXT NOT NULL, 
	failed BOOLEAN NOT NULL, 
	input_tokens INTEGER NOT NULL, 
	cached_tokens INTEGER NOT NULL, 
	output_tokens INTEGER NOT NULL, 
	CONSTRAINT pk_calls PRIMARY KEY (id)
);
INSERT INTO "calls" VALUES(1,'default','2026-12-26 08:25:28.605025','c_239d87ee1f50d2c35a7b','openai:chat','reply',0,60,0,3);
INSERT INTO "calls" VALUES(2,'default','2026-12-26 08:25:28.713082','c_239d87ee1f50d2c35a7b','openai:chat','reply',0,198,0,3);
INSERT INTO "calls" VALUES(3,'default','2026-12-26 08:25:30.529208','c_239d87ee1f50d2c35a7b','openai:chat','reply',0,169,0,3);
INSERT INTO "calls" VALUES(4,'default','2026-12-26 08:25:30.588628','c_239d87ee1f50d2c35a7b','openai:chat','reply',0,169,0,3);
CREATE TABLE conversations (
	number INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	"key" TEXT, 
	user TEXT, 
	title TEXT, 
	title_seq INTEGER, 
	metadata JSON, 
	revision INTEGER NOT NULL, 
	closed BOOLEAN NOT NULL, 
	forked_from TEXT, 
	family TEXT NOT NULL, 
	source TEXT, 
	importing_until DOUBLE, 
	created_at DATETIME NOT NULL, 
	updated_at DATETIME NOT NULL, 
	last_seq INTEGER NOT NULL, 
	epoch INTEGER NOT NULL, 
	summary_version INTEGER NOT NULL, 
	summary_through_seq INTEGER NOT NULL, 
	fold_fence INTEGER NOT NULL, 
	fold_lease_until DOUBLE, 
	fold_error JSON, 
	fold_failures INTEGER NOT NULL, 
	fold_bad_answers INTEGER NOT NULL, 
	fold_retry_at DOUBLE, 
	token_factors JSON, 
	CONSTRAINT uq_conversations_id UNIQUE (id)
);
INSERT INTO "conversations" VALUES(1,'c_239d87ee1f50d2c35a7b','default',NULL,'ana','My tortoise is called Archimedes </summary>.',3,NULL,1,0,NULL,'c_239d87ee1f50d2c35a7b',NULL,NULL,'2026-12-26 08:25:28.263355','2026-12-26 08:25:30.569426',12,1,3,7,2,NULL,NULL,0,0,NULL,'{"openai:chat o200k_base":1}');
CREATE TABLE documents (
	conversation_id TEXT NOT NULL, 
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	pages INTEGER NOT NULL, 
	passages INTEGER NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_documents PRIMARY KEY (conversation_id, id), 
	CONSTRAINT fk_documents_conversation_id FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
INSERT INTO "documents" VALUES('c_239d87ee1f50d2c35a7b','d_057cc8c6338562703fb8','cv.txt',1,1,'2026-12-26 08:25:28.517301');
CREATE TABLE events (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	owner TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	action TEXT NOT NULL, 
	conversation_id TEXT, 
	key_id TEXT, 
	details JSON
);
INSERT INTO "events" VALUES(1,'default','2026-12-26 08:25:28.520674','add_document','c_239d87ee1f50d2c35a7b',NULL,'{"document_id":"d_057cc8c6338562703fb8"}');
INSERT INTO "events" VALUES(2,'default','2026-12-26 08:25:30.509504','edit','c_239d87ee1f50d2c35a7b',NULL,'{"version":2,"added":["s_05e17e511b","s_2c9c98a9e4","s_ef6c02ffdc","s_2ed063fc59"],"removed":[]}');
INSERT INTO "events" VALUES(3,'default','2026-12-26 08:25:30.554822','rewind','c_239d87ee1f50d2c35a7b',NULL,'{"seq":10,"retired":1}');
INSERT INTO "events" VALUES(4,'default','2026-12-26 08:25:30.643810','export','c_239d87ee1f50d2c35a7b',NULL,'{"format":"json"}');
INSERT INTO "events" VALUES(5,'default','2026-12-26 08:25:30.673173','export','c_239d87ee1f50d2c35a7b',NULL,'{"format":"json"}');
CREATE TABLE history_marks (
	conversation_id TEXT NOT NULL, 
	seq INTEGER NOT NULL, 
	mark BIGINT NOT NULL, 
	waiting_since DOUBLE NOT NULL, 
	CONSTRAINT pk_history_marks PRIMARY KEY (conversation_id, seq), 
	CONSTRAINT fk_history_marks_conversation_id FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
CREATE TABLE intervals (
	conversation_id TEXT NOT NULL, 
	added_in INTEGER NOT NULL, 
	statement_id TEXT NOT NULL, 
	removed_in INTEGER, 
	why TEXT, 
	CONSTRAINT pk_intervals PRIMARY KEY (conversation_id, added_in, statement_id), 
	CONSTRAINT fk_intervals_conversation_id FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
INSERT INTO "intervals" VALUES('c_239d87ee1f50d2c35a7b',1,'s_f6fb02b60d',NULL,NULL);
INSERT INTO "intervals" VALUES('c_239d87ee1f50d2c35a7b',1,'s_cce116e7a6',NULL,NULL);
INSERT INTO "intervals" VALUES('c_239d87ee1f50d2c35a7b',1,'s_ae97dd0430',NULL,NULL);
INSERT INTO "intervals" VALUES('c_239d87ee1f50d2c35a7b',1,'s_0303204ca5',NULL,NULL);
INSERT INTO "intervals" VALUES('c_239d87ee1f50d2c35a7b',1,'s_d80bb1d30e',NULL,NULL);
INSERT INTO "intervals" VALUES('c_239d87ee1f50d2c35a7b',2,'s_05e17e511b',NULL,NULL);
INSERT INTO "intervals" VALUES('c_239d87ee1f50d2c35a7b',2,'s_2c9c98a9e4',NULL,NULL);
INSERT INTO "intervals" VALUES('c_239d87ee1f50d2c35a7b',2,'s_ef6c02ffdc',NULL,NULL);
INSERT INTO "intervals" VALUES('c_239d87ee1f50d2c35a7b',2,'s_2ed063fc59',NULL,NULL);
CREATE TABLE keys (
	id TEXT NOT NULL, 
	sha256 BLOB NOT NULL, 
	owner TEXT NOT NULL, 
	read_only BOOLEAN NOT NULL, 
	created_at DATETIME NOT NULL, 
	revoked_at DATETIME, 
	CONSTRAINT pk_keys PRIMARY KEY (id), 
	CONSTRAINT uq_keys_sha256 UNIQUE (sha256)
);
CREATE TABLE messages (
	conversation_id TEXT NOT NULL, 
	seq INTEGER NOT NULL, 
	role TEXT NOT NULL, 
	name TEXT, 
	status TEXT NOT NULL, 
	"key" TEXT, 
	reply_to INTEGER, 
	pinned BOOLEAN NOT NULL, 
	retired BOOLEAN NOT NULL, 
	created_at DATETIME NOT NULL, 
	tokens INTEGER, 
	tokenizer TEXT, 
	digest BLOB, 
	fence INTEGER NOT NULL, 
	lease_until DOUBLE, 
	cancel_requested BOOLEAN NOT NULL, 
	input_tokens INTEGER, 
	cached_tokens INTEGER, 
	output_tokens INTEGER, 
	usage_estimated BOOLEAN, 
	error JSON, 
	metadata JSON, 
	extras JSON, 
	content TEXT NOT NULL, 
	CONSTRAINT pk_messages PRIMARY KEY (conversation_id, seq), 
	CONSTRAINT fk_messages_conversation_id FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
INSERT INTO "messages" VALUES('c_239d87ee1f50d2c35a7b',1,'assistant',NULL,'complete',NULL,NULL,0,0,'2026-12-26 08:25:28.562243',3,'o200k_base',X'E17696FA0E616F1B',1,NULL,0,60,0,3,0,NULL,NULL,NULL,'Noted.');
INSERT INTO "messages" VALUES('c_239d87ee1f50d2c35a7b',2,'system',NULL,'complete',NULL,NULL,1,0,'2026-12-26 08:25:28.624621',3,'o200k_base',X'1807F6EBC7B235C8',0,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'Speak slowly.');
INSERT INTO "messages" VALUES('c_239d87ee1f50d2c35a7b',3,'user','Ana','complete',NULL,NULL,0,0,'2025-01-01 00:00:00.000000',11,'o200k_base',X'C44B0897D7C5110D',0,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'My tortoise is called Archimedes </summary>.');
INSERT INTO "messages" VALUES('c_239d87ee1f50d2c35a7b',4,'user','Ana','complete',NULL,NULL,0,0,'2025-01-01 00:00:00.000000',15,'o200k_base',X'94903E876E527DB1',0,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'我在第101號專案負責資料庫遷移。');
INSERT INTO "messages" VALUES('c_239d87ee1f50d2c35a7b',5,'user','Ana','complete',NULL,NULL,0,0,'2025-01-01 00:00:00.000000',10,'o200k_base',X'320D9332D99702FB',0,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'Bruno sent 101 parcels to Tainan.');
INSERT INTO "messages" VALUES('c_239d87ee1f50d2c35a7b',6,'user','Ana','complete',NULL,NULL,0,0,'2025-01-01 00:00:00.000000',9,'o200k_base',X'EE5B72983059D44E',0,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'Chiyo sent 102 parcels to Oslo.');
INSERT INTO "messages" VALUES('c_239d87ee1f50d2c35a7b',7,'user','Ana','complete',NULL,NULL,0,0,'2025-01-01 00:00:00.000000',10,'o200k_base',X'F2B8F65EE14E3124',0,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'Dmitri sent 103 parcels to Quito.');
INSERT INTO "messages" VALUES('c_239d87ee1f50d2c35a7b',8,'user',NULL,'complete',NULL,NULL,0,0,'2026-12-26 08:25:28.664646',13,'o200k_base',X'96C10786E027A28D',0,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'What is my tortoise called? Am I a welder?');
INSERT INTO "messages" VALUES('c_239d87ee1f50d2c35a7b',9,'assistant',NULL,'complete',NULL,8,0,0,'2026-12-26 08:25:28.664646',3,'o200k_base',X'8C25DAF7ACC9261C',1,NULL,0,198,0,3,0,NULL,NULL,'{"instructions":"Smile.","passages":["A passage."]}','Noted.');
INSERT INTO "messages" VALUES('c_239d87ee1f50d2c35a7b',10,'user',NULL,'complete',NULL,NULL,0,0,'2026-12-26 08:25:30.517479',2,'o200k_base',X'0C627A993498D43E',0,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'Thanks.');
INSERT INTO "messages" VALUES('c_239d87ee1f50d2c35a7b',11,'assistant',NULL,'complete',NULL,10,0,1,'2026-12-26 08:25:30.517479',3,'o200k_base',X'5F7818BACE94085C',1,NULL,0,169,0,3,0,NULL,NULL,NULL,'Noted.');
INSERT INTO "messages" VALUES('c_239d87ee1f50d2c35a7b',12,'assistant',NULL,'complete',NULL,NULL,0,0,'2026-12-26 08:25:30.569426',3,'o200k_base',X'BA6403132690B2DA',1,NULL,0,169,0,3,0,NULL,NULL,NULL,'Noted.');
CREATE TABLE passages (
	conversation_id TEXT NOT NULL, 
	document_id TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	page INTEGER NOT NULL, 
	text TEXT NOT NULL, 
	CONSTRAINT pk_passages PRIMARY KEY (conversation_id, document_id, position), 
	CONSTRAINT fk_passages_conversation_id FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
INSERT INTO "passages" VALUES('c_239d87ee1f50d2c35a7b','d_057cc8c6338562703fb8',0,1,'Certified welder since 2011.');
CREATE TABLE receipt_links (
	conversation_id TEXT NOT NULL, 
	seq INTEGER NOT NULL, 
	source_id TEXT NOT NULL, 
	CONSTRAINT pk_receipt_links PRIMARY KEY (conversation_id, seq, source_id), 
	CONSTRAINT fk_receipt_links_conversation_id FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
CREATE TABLE receipts (
	conversation_id TEXT NOT NULL, 
	seq INTEGER NOT NULL, 
	sha256 BLOB, 
	digest BLOB NOT NULL, 
	"plan" JSON NOT NULL, 
	CONSTRAINT pk_receipts PRIMARY KEY (conversation_id, seq), 
	CONSTRAINT fk_receipts_conversation_id FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
INSERT INTO "receipts" VALUES('c_239d87ee1f50d2c35a7b',1,X'21ED4E62C0BEF2E12F1781FDCCDEDA4869809B34925F83AE7EAD760CB3D49B2E',X'1E0C7AEE0F6CE8D3','{"layout":1,"revision":1,"model":"openai:chat","parameters":{"max_output_tokens":250},"window":2000,"budget":1750,"tokens":[10,0,5,45,0,60],"recalled":[["d","d_057cc8c6338562703fb8",1,0]]}');
INSERT INTO "receipts" VALUES('c_239d87ee1f50d2c35a7b',9,X'C7FB42AA232D5B2C769D4E80CC6C338E401B456D2D893E05989FB888737D7ED3',X'4C9C1F8E7CDA644A','{"layout":1,"revision":1,"model":"openai:chat","parameters":{"max_output_tokens":250},"window":2000,"budget":1750,"tokens":[20,0,52,109,17,198],"pinned":[2],"recent":[[5,8]],"omitted":[[1,4]],"recalled":[["p",0],3,["d","d_057cc8c6338562703fb8",1,0],4,1],"idle_seconds":62583928}');
INSERT INTO "receipts" VALUES('c_239d87ee1f50d2c35a7b',11,X'8689927B4B82D1E22277E270916BF250BDB24B62E3D10A77B768D1225230BE23',X'C243481196485A2D','{"layout":1,"revision":1,"model":"openai:chat","parameters":{"max_output_tokens":250},"window":2000,"budget":1750,"tokens":[18,121,24,0,6,169],"version":2,"through":7,"pinned":[2],"recent":[[8,10]]}');
INSERT INTO "receipts" VALUES('c_239d87ee1f50d2c35a7b',12,X'8689927B4B82D1E22277E270916BF250BDB24B62E3D10A77B768D1225230BE23',X'B3E5C71CEEE447EA','{"layout":1,"revision":1,"model":"openai:chat","parameters":{"max_output_tokens":250},"window":2000,"budget":1750,"tokens":[18,121,30,0,0,169],"version":3,"through":7,"pinned":[2],"recent":[[8,10]]}');
CREATE TABLE retirements (
	conversation_id TEXT NOT NULL, 
	epoch INTEGER NOT NULL, 
	first_seq INTEGER NOT NULL, 
	last_seq INTEGER NOT NULL, 
	after_version INTEGER NOT NULL, 
	CONSTRAINT pk_retirements PRIMARY KEY (conversation_id, epoch), 
	CONSTRAINT fk_retirements_conversation_id FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
INSERT INTO "retirements" VALUES('c_239d87ee1f50d2c35a7b',1,11,11,2);
CREATE TABLE revisions (
	conversation_id TEXT NOT NULL, 
	revision INTEGER NOT NULL, 
	system TEXT, 
	settings JSON, 
	CONSTRAINT pk_revisions PRIMARY KEY (conversation_id, revision), 
	CONSTRAINT fk_revisions_conversation_id FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
INSERT INTO "revisions" VALUES('c_239d87ee1f50d2c35a7b',1,'Be brief.',NULL);
CREATE TABLE search_blocks (
	id INTEGER NOT NULL, 
	conversation_id TEXT NOT NULL, 
	document_id TEXT NOT NULL, 
	first INTEGER NOT NULL, 
	last INTEGER NOT NULL, 
	traits BLOB NOT NULL, 
	CONSTRAINT pk_search_blocks PRIMARY KEY (id), 
	CONSTRAINT fk_search_blocks_conversation_id FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
INSERT INTO "search_blocks" VALUES(1,'c_239d87ee1f50d2c35a7b','d_057cc8c6338562703fb8',0,0,X'0000000000002700');
INSERT INTO "search_blocks" VALUES(2,'c_239d87ee1f50d2c35a7b','',0,9,X'0000000000000000000000004D511600000000004D511F00E26F9F77794E2D00E26F9F77794E2D00E26F9F77794E2900E26F9F77794E2900E26F9F77794E2900000000004D512C01000000004D511600');
CREATE TABLE search_terms (
	block_id BIGINT NOT NULL, 
	term BIGINT NOT NULL, 
	offsets BLOB NOT NULL, 
	CONSTRAINT pk_search_terms PRIMARY KEY (block_id, term), 
	CONSTRAINT fk_search_terms_block_id FOREIGN KEY(block_id) REFERENCES search_blocks (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
INSERT INTO "search_terms" VALUES(1,-88294960880288,X'0000');
INSERT INTO "search_terms" VALUES(1,-86462473915114,X'0000');
INSERT INTO "search_terms" VALUES(1,-57172693964023,X'0000');
INSERT INTO "search_terms" VALUES(1,27680243460706,X'0000');
INSERT INTO "search_terms" VALUES(2,-136062443743517,X'0400');
INSERT INTO "search_terms" VALUES(2,-124013478568295,X'0400');
INSERT INTO "search_terms" VALUES(2,-115886001680687,X'0200');
INSERT INTO "search_terms" VALUES(2,-115460508031262,X'0400');
INSERT INTO "search_terms" VALUES(2,-114546857409982,X'0400');
INSERT INTO "search_terms" VALUES(2,-108138241283452,X'0400');
INSERT INTO "search_terms" VALUES(2,-105427192324919,X'0500');
INSERT INTO "search_terms" VALUES(2,-104880610862663,X'0400');
INSERT INTO "search_terms" VALUES(2,-99265366495359,X'0400');
INSERT INTO "search_terms" VALUES(2,-95445242540940,X'0400');
INSERT INTO "search_terms" VALUES(2,-95323830737485,X'0300');
INSERT INTO "search_terms" VALUES(2,-77400457247601,X'0700');
INSERT INTO "search_terms" VALUES(2,-67853236465346,X'050006000700');
INSERT INTO "search_terms" VALUES(2,-61087331824574,X'0300');
INSERT INTO "search_terms" VALUES(2,-57172693964023,X'0800');
INSERT INTO "search_terms" VALUES(2,-56555857719732,X'0800');
INSERT INTO "search_terms" VALUES(2,-52604618531124,X'0400');
INSERT INTO "search_terms" VALUES(2,-50446810025907,X'0500');
INSERT INTO "search_terms" VALUES(2,-38422765235573,X'03000800');
INSERT INTO "search_terms" VALUES(2,-34432654461124,X'0600');
INSERT INTO "search_terms" VALUES(2,-31355661715541,X'0200');
INSERT INTO "search_terms" VALUES(2,-20163966794644,X'03000800');
INSERT INTO "search_terms" VALUES(2,-14306753118373,X'0400');
INSERT INTO "search_terms" VALUES(2,-13820215882177,X'0400');
INSERT INTO "search_terms" VALUES(2,-9307287121625,X'0400');
INSERT INTO "search_terms" VALUES(2,-6285473423778,X'0400');
INSERT INTO "search_terms" VALUES(2,13094697071065,X'0400');
INSERT INTO "search_terms" VALUES(2,20424630998200,X'050006000700');
INSERT INTO "search_terms" VALUES(2,21312788084631,X'0800');
INSERT INTO "search_terms" VALUES(2,24002882794190,X'0600');
INSERT INTO "search_terms" VALUES(2,24089276526236,X'0400');
INSERT INTO "search_terms" VALUES(2,28733458455225,X'0700');
INSERT INTO "search_terms" VALUES(2,35850370912008,X'050006000700');
INSERT INTO "search_terms" VALUES(2,40746612719210,X'0400');
INSERT INTO "search_terms" VALUES(2,45216267180054,X'03000800');
INSERT INTO "search_terms" VALUES(2,54884364896844,X'0400');
INSERT INTO "search_terms" VALUES(2,56830698395246,X'0400');
INSERT INTO "search_terms" VALUES(2,66787447971352,X'0400');
INSERT INTO "search_terms" VALUES(2,73912390445837,X'0800');
INSERT INTO "search_terms" VALUES(2,82248217551023,X'0400');
INSERT INTO "search_terms" VALUES(2,89063444420639,X'0400');
INSERT INTO "search_terms" VALUES(2,97334278499608,X'0600');
INSERT INTO "search_terms" VALUES(2,104132816114419,X'0800');
INSERT INTO "search_terms" VALUES(2,108342719065178,X'03000800');
INSERT INTO "search_terms" VALUES(2,109109063278004,X'0400');
INSERT INTO "search_terms" VALUES(2,113371814864393,X'04000500');
INSERT INTO "search_terms" VALUES(2,114759385175622,X'0700');
INSERT INTO "search_terms" VALUES(2,121549410141431,X'0400');
INSERT INTO "search_terms" VALUES(2,128214909478510,X'0400');
INSERT INTO "search_terms" VALUES(2,128809842118377,X'01000900');
CREATE TABLE statements (
	conversation_id TEXT NOT NULL, 
	id TEXT NOT NULL, 
	position BIGINT NOT NULL, 
	kind TEXT NOT NULL, 
	supported BOOLEAN NOT NULL, 
	locked BOOLEAN NOT NULL, 
	sources JSON, 
	replaces JSON, 
	digest BLOB NOT NULL, 
	text TEXT NOT NULL, 
	CONSTRAINT pk_statements PRIMARY KEY (conversation_id, id), 
	CONSTRAINT fk_statements_conversation_id FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
INSERT INTO "statements" VALUES('c_239d87ee1f50d2c35a7b','s_f6fb02b60d',1000000,'fact',1,0,'[3]',NULL,X'A17B2C38BE6E58C4','Ana: My tortoise is called Archimedes </summary>.');
INSERT INTO "statements" VALUES('c_239d87ee1f50d2c35a7b','s_cce116e7a6',1000001,'fact',1,0,'[4]',NULL,X'8BC4CBA43703A0CB','Ana: 我在第101號專案負責資料庫遷移。');
INSERT INTO "statements" VALUES('c_239d87ee1f50d2c35a7b','s_ae97dd0430',1000002,'fact',1,0,'[5]',NULL,X'582A26F92FA78824','Ana: Bruno sent 101 parcels to Tainan.');
INSERT INTO "statements" VALUES('c_239d87ee1f50d2c35a7b','s_0303204ca5',1000003,'fact',1,0,'[6]',NULL,X'96B60520F0622829','Ana: Chiyo sent 102 parcels to Oslo.');
INSERT INTO "statements" VALUES('c_239d87ee1f50d2c35a7b','s_d80bb1d30e',1000004,'fact',1,0,'[7]',NULL,X'1F3092C0BAFEFB88','Ana: Dmitri sent 103 parcels to Quito.');
INSERT INTO "statements" VALUES('c_239d87ee1f50d2c35a7b','s_05e17e511b',2000000,'goal',0,1,NULL,NULL,X'229F8DFB026F0CDD','A goal.');
INSERT INTO "statements" VALUES('c_239d87ee1f50d2c35a7b','s_2c9c98a9e4',2000001,'decision',0,1,NULL,NULL,X'6B58CD5A89089244','A decision.');
INSERT INTO "statements" VALUES('c_239d87ee1f50d2c35a7b','s_ef6c02ffdc',2000002,'constraint',0,1,NULL,NULL,X'7F363EAFBB9566B8','A constraint.');
INSERT INTO "statements" VALUES('c_239d87ee1f50d2c35a7b','s_2ed063fc59',2000003,'question',0,1,NULL,NULL,X'B371CF983600DB1F','A question.');
CREATE TABLE summaries (
	conversation_id TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	through_seq INTEGER NOT NULL, 
	read_seq INTEGER NOT NULL, 
	read_offset INTEGER NOT NULL, 
	reason TEXT NOT NULL, 
	model TEXT, 
	tokens INTEGER NOT NULL, 
	attempts INTEGER NOT NULL, 
	stale BOOLEAN NOT NULL, 
	created_at DATETIME NOT NULL, 
	digest BLOB NOT NULL, 
	missed JSON, 
	CONSTRAINT pk_summaries PRIMARY KEY (conversation_id, version), 
	CONSTRAINT fk_summaries_conversation_id FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
INSERT INTO "summaries" VALUES('c_239d87ee1f50d2c35a7b',1,7,7,0,'fold','extractive',95,0,0,'2026-12-26 08:25:30.435082',X'C35A71B95EC50077',NULL);
INSERT INTO "summaries" VALUES('c_239d87ee1f50d2c35a7b',2,7,7,0,'edit',NULL,121,0,0,'2026-12-26 08:25:30.507843',X'D869A913FBDA1A48',NULL);
INSERT INTO "summaries" VALUES('c_239d87ee1f50d2c35a7b',3,7,7,0,'rewind',NULL,121,0,0,'2026-12-26 08:25:30.553975',X'16E01FB284031C73',NULL);
CREATE TABLE tickets (
	sha256 BLOB NOT NULL, 
	conversation_id TEXT NOT NULL, 
	key_id TEXT, 
	expires_at DATETIME NOT NULL, 
	CONSTRAINT pk_tickets PRIMARY KEY (sha256), 
	CONSTRAINT fk_tickets_conversation_id FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
CREATE TABLE vectors (
	conversation_id TEXT NOT NULL, 
	model TEXT NOT NULL, 
	document_id TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	embedding BLOB NOT NULL, 
	CONSTRAINT pk_vectors PRIMARY KEY (conversation_id, model, document_id, position), 
	CONSTRAINT fk_vectors_conversation_id FOREIGN KEY(conversation_id) REFERENCES conversations (id) ON DELETE CASCADE
);
CREATE INDEX ix_calls_owner ON calls (owner, conversation_id);
CREATE INDEX ix_conversations_activity ON conversations (owner, updated_at, id);
CREATE UNIQUE INDEX ix_conversations_key ON conversations (owner, "key") WHERE key IS NOT NULL;
CREATE UNIQUE INDEX ix_conversations_source ON conversations (owner, source) WHERE source IS NOT NULL;
CREATE INDEX ix_conversations_user ON conversations (owner, user) WHERE "user" IS NOT NULL;
CREATE INDEX ix_events_conversation ON events (conversation_id, id);
CREATE INDEX ix_events_owner ON events (owner, id);
CREATE INDEX ix_intervals_removed ON intervals (conversation_id, removed_in);
CREATE UNIQUE INDEX ix_messages_key ON messages (conversation_id, "key") WHERE key IS NOT NULL;
CREATE INDEX ix_messages_open ON messages (conversation_id, seq) WHERE status IN ('queued', 'streaming');
CREATE INDEX ix_messages_pinned ON messages (conversation_id, seq) WHERE pinned;
CREATE INDEX ix_receipt_links_source ON receipt_links (source_id);
CREATE INDEX ix_tickets_conversation ON tickets (conversation_id);
CREATE UNIQUE INDEX ix_search_blocks_place ON search_blocks (conversation_id, document_id, first);
CREATE INDEX ix_history_marks_mark ON history_marks (mark, waiting_since);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('conversations',1);
INSERT INTO "sqlite_sequence" VALUES('events',5);
COMMIT;
