package monitor

import (
	"crypto/tls"
	"time"

	"github.com/ffkv/ffkv/engine"
)

// Watch adds the metrics of an engine.
func (m *Monitor) Watch(db *engine.Engine) {
	m.gauge("ffkv_keys", "Keys in all databases.", func() float64 { return float64(db.Len()) })
	m.counter("ffkv_expired_keys_total", "Keys that have expired.", db.Expired)
	m.gauge("ffkv_memory_used_bytes", "Memory, as max_memory counts it.", func() float64 { return float64(db.Memory().Used()) })
	m.gauge("ffkv_memory_limit_bytes", "The setting max_memory.", func() float64 { return float64(db.Options().MaxMemory) })
	m.counter("ffkv_refused_inserts_total", "Items that filters have refused.", db.RefusedInserts)
	m.gauge("ffkv_filters_near_limit", "Filters that hold nine tenths of all that they ever can.", (&nearLimit{db: db, logger: m.logger}).count)
	if db.Options().Dir == "" {
		return
	}
	m.flag("ffkv_disk_full", "1 while writes are refused for lack of disk space.", db.DiskIsLow)
	start, _ := db.LogBytes()
	m.counter("ffkv_wal_bytes_total", "Bytes of records that were logged.", func() uint64 { total, _ := db.LogBytes(); return total - start })
	m.gauge("ffkv_wal_unsaved_bytes", "Bytes of records that a start would replay.", func() float64 { _, unsaved := db.LogBytes(); return float64(unsaved) })
	m.counter("ffkv_checkpoints_total", "Checkpoints that were written.", func() uint64 { return db.CheckpointStatus().Written })
	m.counter("ffkv_checkpoint_failures_total", "Checkpoints that failed.", func() uint64 { return db.CheckpointStatus().Failures })
	m.gauge("ffkv_checkpoint_duration_seconds", "Time that the last checkpoint took.", func() float64 { return db.CheckpointStatus().Took.Seconds() })
	m.gauge("ffkv_checkpoint_age_seconds", "Time since a checkpoint succeeded or found nothing to write, or else since the start.",
		func() float64 { return time.Since(db.CheckpointStatus().Last).Seconds() })
	if db.Options().Storage == engine.Hybrid {
		m.watchStorage(db.StorageStatus)
	}
}

func (m *Monitor) watchStorage(status func() engine.StorageStatus) {
	m.gauge("ffkv_store_bytes", "Disk space of the checkpoint store.", func() float64 { return float64(status().DiskBytes) })
	m.gauge("ffkv_changed_bytes", "Memory of the exact data that no checkpoint has.", func() float64 { return float64(status().ChangedBytes) })
	m.gauge("ffkv_cache_bytes", "Memory of the cache.", func() float64 { return float64(status().CacheBytes) })
	m.counter("ffkv_cache_hits_total", "Blocks that were found in the cache.", func() uint64 { return uint64(status().CacheHits) })
	m.counter("ffkv_cache_misses_total", "Blocks that were read from a file.", func() uint64 { return uint64(status().CacheMisses) })
}

// WatchTLS adds the metric of the certificate that is in use.
func (m *Monitor) WatchTLS(config func() *tls.Config) {
	m.gauge("ffkv_tls_certificate_expiry_timestamp_seconds", "When the server's certificate expires.",
		func() float64 { return float64(config().Certificates[0].Leaf.NotAfter.Unix()) })
}
