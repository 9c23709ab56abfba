package integration

import (
	"os"
	"testing"
)

func TestMigrate(t *testing.T) {
	onBothTargets(t, func(t *testing.T, source []string) {
		dir := t.TempDir()
		target := start(t, "--data-dir", dir)
		fillMixed(t, source)
		migrate := "migrate --to redis://" + target.address
		runSteps(t, source,
			cliStep{migrate + " --match s*", outcome{stdout: "copied 3, identical 0, expired 0, conflicts 0\n"}},
			cliStep{migrate, outcome{stdout: "copied 5, identical 3, expired 0, conflicts 0\n"}},
		)
		runSteps(t, target.flags(), cliStep{"PERSIST bloom", outcome{stdout: "1\n"}}, cliStep{"SET hash mine EX 99", outcome{stdout: "OK\n"}})
		runSteps(t, source, cliStep{migrate, outcome{"copied 0, identical 6, expired 0, conflicts 2\n", `conflict: "hash" in database 0`, 1}})
		runSteps(t, target.flags(), cliStep{"GET hash", outcome{stdout: "mine\n"}})
		runSteps(t, source, cliStep{migrate + " --replace", outcome{stdout: "copied 2, identical 6, expired 0, conflicts 0\n"}})
		target.stop(os.Kill)
		target = start(t, "--data-dir", dir)
		requireListing(t, target.flags(), listing(t, source))

		runSteps(t, source,
			cliStep{"-n 5 migrate --to redis://" + target.address + "/9", outcome{"copied 2, identical 0, expired 0, conflicts 0\n", "only database 5", 0}},
			cliStep{"migrate", outcome{"", "needs --to", 2}},
		)
		runSteps(t, []string{"-u", "redis://:secret@" + target.address + "/9"}, cliStep{"SMEMBERS small", outcome{stdout: "a\n"}})
	})
}
