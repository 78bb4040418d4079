package options

// The statistics that a manifest keeps of a data file.
var (
	StatsMode         = Text{"metadata.stats-mode", "truncate(16)"}
	StatsModePerLevel = List{"metadata.stats-mode.per.level"} // of LEVEL:MODE
	StatsColumns      = Int{"metadata.stats-keep-first-n-columns", -1}
	DenseStats        = Flag{"metadata.stats-dense-store", true}
)

// StatsMode outranks the table's options for statistics.
func (c Column) StatsMode() Key { return c.key("stats-mode") }
