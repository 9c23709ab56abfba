//go:build clients

package integration

import (
	"context"
	"os"
	"os/exec"
	"testing"
)

// clients/run installs what these need, and runs this test.
func TestStockClients(t *testing.T) {
	for name, script := range map[string][]string{
		"redis-py":   {"python", "clients/redis_py.py"},
		"redis-cli":  {"python", "clients/redis_cli.py"},
		"node-redis": {"node", "clients/node_redis.js"},
		"ioredis":    {"node", "clients/ioredis.js"},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			cmd := exec.CommandContext(ctx, script[0], script[1:]...)
			secure := startSecure(t, "--slowlog-threshold", "1ns")
			cmd.Env = append(os.Environ(), "FFKV_PORT="+start(t, "--data-dir", t.TempDir()).port(),
				"FFKV_TLS_PORT="+secure.port(), "FFKV_CERTIFICATES="+secure.dir, "FFKV_PASSWORD="+appPassword)
			output, err := cmd.CombinedOutput()
			t.Logf("%s", output)
			noError(t, err)
		})
	}
}
