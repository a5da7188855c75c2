package sim

// workloadKinds lists every workload, in the order in which they are set up and verified.
// A core one runs in every seed, and any other may read its relations.
var workloadKinds = []workloadKind{
	{"tables", core, func(s *simulation) workload { return newTables(s.World) }},
	{"counters", optional, func(s *simulation) workload { return newCounters(s.World) }},
	{"files", optional, func(s *simulation) workload { return newSources(s.World) }},
	{"topics", optional, func(s *simulation) workload { return newTopics(s) }},
	{"views", core, func(s *simulation) workload { return newViews(s.World, s.relations()) }},
	{"registers", optional, func(s *simulation) workload { return newRegisters(s.World) }},
	{"isolation", optional, func(s *simulation) workload { return newIsolation(s.World) }},
	{"unique", optional, func(s *simulation) workload { return newUniqueKeys(s.World) }},
	{"jobs", optional, func(s *simulation) workload { return newJobs(s.World) }},
	{"windows", optional, func(s *simulation) workload { return newWindows(s.World) }},
	{"privileges", optional, func(s *simulation) workload { return newPrivileges(s.World) }},
	{"feeds", optional, func(s *simulation) workload { return newFeeds(s.World) }},
	{"clock", optional, func(s *simulation) workload { return newClocks(s.World) }},
	{"sinks", optional, func(s *simulation) workload { return newSinks(s) }},
	{"cdc", optional, func(s *simulation) workload { return newCDC(s) }},
	{"crashes", optional, func(s *simulation) workload { return newCrashes(s) }},
	{"backups", optional, func(s *simulation) workload { return &backups{simulation: s} }},
	{"generated", optional, func(s *simulation) workload { return newGenerated(s.World) }},
	{"webhooks", optional, func(s *simulation) workload { return &webhooks{World: s.World} }},
}
