package workload

// kinds lists every workload, in the order in which they are set up and verified. Seeds draw from it
// by position, so a new line changes which workloads each seed runs.
var kinds = []kind{
	{"tables", core, newTables},
	{"counters", optional, newCounters},
	{"files", optional, newFiles},
	{"topics", optional, newTopics},
	{"views", core, newViews},
	{"registers", optional, newRegisters},
	{"isolation", optional, newIsolation},
	{"unique", optional, newUniqueKeys},
	{"jobs", optional, newJobs},
	{"windows", optional, newWindows},
	{"privileges", optional, newPrivileges},
	{"feeds", optional, newFeeds},
	{"clock", optional, newClocks},
	{"sinks", optional, newSinks},
	{"cdc", optional, newCDC},
	{"crashes", optional, newCrashes},
	{"backups", optional, newBackups},
	{"generated", optional, newGenerated},
	{"webhooks", optional, newWebhooks},
}
