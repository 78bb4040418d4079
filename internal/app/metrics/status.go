package metrics

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/paimonfs/paimonfs/internal/tree/status"
)

// statusCollector gives the figures of sys/status.json.
type statusCollector struct{ server *Server }

// Describe sends nothing, since which metrics there are depends on the mount.
func (statusCollector) Describe(chan<- *prometheus.Desc) {}

func (c statusCollector) Collect(to chan<- prometheus.Metric) {
	t := c.server.tree.Load()
	if t == nil {
		return
	}
	c.server.config.CheckHealth()
	s, out := t.Status(), sink(to)
	out.add("build_info", "The version of the daemon.", 1, "version", s.Version)
	out.addServers(c.server.config.Servers())
	out.addCache(s)

	var age time.Duration
	if oldest := t.OldestPending(); !oldest.IsZero() {
		age = time.Since(oldest)
	}
	out.add("pending_changes", "Changes that are staged and not committed.", int64(s.Writes.PendingChanges))
	out.add("pending_bytes", "Bytes of the pending changes.", s.Writes.PendingBytes)
	out.add("oldest_pending_age_seconds", "How long a closed change has waited for its commit, at most.", int64(age.Seconds()))
	out.add("staging_used_bytes", "Bytes in the state directory.", s.Writes.StagingUsed)
	out.add("staging_limit_bytes", "Bytes that the state directory may hold.", s.Writes.StagingSize)
	out.add("lost_and_found_incidents", "Directories in lost+found.", int64(len(s.Writes.LostAndFound)))
	out.add("rejected_files", "Files of rows in the rejected/ folders.", int64(s.Writes.RejectedFiles))
}

type sink chan<- prometheus.Metric

// add sends a counter if the name ends in _total, and else a gauge. label is nothing, or a name and a value.
func (out sink) add(name, help string, value int64, label ...string) {
	kind, labels := prometheus.GaugeValue, prometheus.Labels{}
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	if len(label) > 0 {
		labels[label[0]] = label[1]
	}
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc(namespace+"_"+name, help, nil, labels), kind, float64(value))
}

func (out sink) addServer(server string, healthy, refused bool, retries, failures int64) {
	flag := map[bool]int64{true: 1}
	out.add("server_healthy", "Whether it answers and takes our credentials.", flag[healthy], "server", server)
	out.add("server_refused", "Whether it turns down our credentials.", flag[refused], "server", server)
	out.add("server_retries_total", "Requests that were made again.", retries, "server", server)
	out.add("server_failures_total", "Calls that failed for good.", failures, "server", server)
}

func (out sink) addServers(s status.Servers) {
	store := s.Storage
	out.addServer("storage", store.Healthy, store.Refused, store.Retries, store.Failures)
	for op, requests := range store.Requests {
		out.add("storage_requests_total", "Requests to all stores.", requests, "op", op)
	}
	out.add("storage_read_bytes_total", "Bytes read from all stores.", store.BytesRead)
	out.add("storage_written_bytes_total", "Bytes written to all stores.", store.BytesWritten)
	if c := s.Catalog; c != nil {
		out.addServer("catalog", c.Healthy, c.Refused, c.Retries, c.Failures)
		out.add("catalog_requests_total", "Requests to the catalog's server.", c.Requests)
	}
}

func (out sink) addCache(s status.Status) {
	c := s.Cache
	for kind, counts := range map[string][2]int64{"metadata": {c.Hits, c.Misses}, "block": {c.BlockHits, c.BlockMisses}} {
		out.add("cache_hits_total", "Answers from the cache.", counts[0], "kind", kind)
		out.add("cache_misses_total", "Answers that the cache lacked.", counts[1], "kind", kind)
	}
	for place, bytes := range map[string][2]int64{"memory": {c.MemoryUsed, c.MemoryLimit}, "disk": {c.DiskUsed, c.DiskLimit}} {
		out.add("cache_used_bytes", "Bytes in the cache.", bytes[0], "place", place)
		out.add("cache_limit_bytes", "Bytes that the cache may hold.", bytes[1], "place", place)
	}
	out.add("cache_disk_errors_total", "Failed writes to the disk cache, and files found corrupt.", c.DiskErrors)

	r := s.Renders
	out.add("renders_total", "Row files that have been begun.", r.Started)
	out.add("renders_running", "Row files that are being made.", int64(len(r.Running)))
	out.add("render_memory_used_bytes", "Memory that renders and loads have reserved.", r.Memory.Used)
	out.add("render_memory_limit_bytes", "Memory that renders and loads may reserve.", r.Memory.Limit)
	out.add("render_memory_waiting", "Reservations that wait for memory.", int64(r.Memory.Waiting))
}
