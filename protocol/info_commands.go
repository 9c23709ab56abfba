package protocol

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/ffkv/ffkv/engine"
)

var infoCommands = []command{
	{name: "INFO", syntax: "[section ...]", summary: "Report on the server, with Redis's field names", traits: everyKey | repliesWithText, alone: info},
}

// infoSections give their lines with spaces between them.
var infoSections = []struct {
	title string
	lines func(s *session) (string, error)
}{
	{"Server", serverInfo},
	{"Clients", clientsInfo},
	{"Memory", memoryInfo},
	{"Persistence", persistenceInfo},
	{"Storage", storageInfo},
	{"Stats", statsInfo},
	{"Replication", func(*session) (string, error) { return "role:master connected_slaves:0", nil }},
	{"Cluster", func(*session) (string, error) { return "cluster_enabled:0", nil }},
	{"Keyspace", keyspaceInfo},
}

func info(s *session, args [][]byte) error {
	asked := func(name string) bool {
		return slices.ContainsFunc(args, func(arg []byte) bool { return bytes.EqualFold(arg, []byte(name)) })
	}
	all := len(args) == 0 || asked("all") || asked("default") || asked("everything")
	s.publish()
	var sections []string
	for _, section := range infoSections {
		if !all && !asked(section.title) {
			continue
		}
		lines, err := section.lines(s)
		if err != nil {
			return err
		}
		sections = append(sections, strings.Join(append([]string{"# " + section.title}, strings.Fields(lines)...), "\r\n")+"\r\n")
	}
	s.out.Text(strings.Join(sections, "\r\n"))
	return nil
}

func serverInfo(s *session) (string, error) {
	server := s.server
	uptime := secondsSince(server.started)
	return fmt.Sprintf("redis_version:%s ffkv_version:%s redis_mode:standalone os:%s arch_bits:%d process_id:%d run_id:%x tcp_port:%d "+
		"uptime_in_seconds:%d uptime_in_days:%d ffkv_goroutines:%d",
		redisVersion, server.opts.Version, runtime.GOOS, strconv.IntSize, os.Getpid(), server.runID, server.port.Load(),
		uptime, uptime/(24*60*60), runtime.NumGoroutine()), nil
}

func clientsInfo(s *session) (string, error) {
	sessions := s.server.sessions()
	connected := len(sessions)
	return fmt.Sprintf("connected_clients:%d maxclients:%d blocked_clients:0 tracking_clients:%d",
		connected, s.server.limits.Connections, len(keep(sessions, func(other *session) bool { return other.state().tracking }))), nil
}

func memoryInfo(s *session) (string, error) {
	used, limit := uint64(max(0, s.server.memory.Used())), s.server.engine.Options().MaxMemory
	short := strings.NewReplacer(" ", "", "iB", "")
	return fmt.Sprintf("used_memory:%d used_memory_human:%s maxmemory:%d maxmemory_human:%s maxmemory_policy:noeviction",
		used, short.Replace(humanize.IBytes(used)), limit, short.Replace(humanize.IBytes(limit))), nil
}

func persistenceInfo(s *session) (string, error) {
	e := s.server.engine
	status := e.CheckpointStatus()
	return fmt.Sprintf("loading:%d rdb_bgsave_in_progress:%d rdb_last_save_time:%d rdb_last_bgsave_status:%s aof_enabled:%d aof_rewrite_in_progress:0 "+
		"ffkv_disk_full:%d",
		oneIf(e.Restoring()), oneIf(status.Running > 0), status.Last.Unix(), map[bool]string{false: "ok", true: "err"}[status.Failed], oneIf(e.Options().Dir != ""),
		oneIf(e.DiskIsLow())), nil
}

func storageInfo(s *session) (string, error) {
	e := s.server.engine
	lines := "ffkv_storage:" + e.Options().Storage.String()
	if status := e.StorageStatus(); e.Options().Storage == engine.Hybrid {
		lines += fmt.Sprintf(" ffkv_store_bytes:%d ffkv_changed_bytes:%d ffkv_cache_bytes:%d ffkv_cache_limit_bytes:%d ffkv_cache_hits:%d ffkv_cache_misses:%d",
			status.DiskBytes, status.ChangedBytes, status.CacheBytes, e.Options().CacheBytes, status.CacheHits, status.CacheMisses)
	}
	return lines, nil
}

func statsInfo(s *session) (string, error) {
	server := s.server
	watched, _ := server.engine.Watched()
	return fmt.Sprintf("total_connections_received:%d total_commands_processed:%d rejected_connections:%d expired_keys:%d evicted_keys:0 "+
		"tracking_total_items:%d",
		server.lastID.Load(), server.totalCalls(), server.rejected.Load(), server.engine.Expired(), watched), nil
}

func keyspaceInfo(s *session) (string, error) {
	if s.user.permit(s.server.table.byName["DBSIZE"], nil) != nil {
		return "", nil //nolint:nilerr // The section is empty for one who may not count keys.
	}
	census, err := s.db.Census()
	var lines strings.Builder
	for db, count := range census {
		if count.Keys > 0 {
			// Parsers expect avg_ttl. Redis too gives 0 when it has no estimate.
			fmt.Fprintf(&lines, "db%d:keys=%d,expires=%d,avg_ttl=0 ", db, count.Keys, count.Expiring)
		}
	}
	return lines.String(), err
}
