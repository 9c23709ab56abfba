"""The modes of redis-cli, and redis-benchmark."""

import os
import pty
import select
import subprocess
import unittest

SERVER = ["-h", "127.0.0.1", "-p", os.environ["FFKV_PORT"]]


def cli(*args, stdin=""):
    done = subprocess.run(["redis-cli", *SERVER, *args], input=stdin, capture_output=True, text=True, check=True)
    return done.stdout + done.stderr


class RedisCli(unittest.TestCase):
    def setUp(self):
        cli("FLUSHALL")

    def on_terminal(self, args, *exchanges):
        """Types each text, and reads until what it expects has come."""
        terminal, far_end = pty.openpty()
        env = {**os.environ, "TERM": "dumb", "REDISCLI_HISTFILE": os.devnull}
        process = subprocess.Popen(["redis-cli", *SERVER, *args], stdin=far_end, stdout=far_end, stderr=far_end, env=env)
        try:
            for typed, expected in exchanges:
                os.write(terminal, typed.encode())
                shown = ""
                while expected not in shown:
                    self.assertTrue(select.select([terminal], [], [], 20)[0], f"no {expected!r} in {shown!r}")
                    shown += os.read(terminal, 4096).decode()
            return shown
        finally:
            process.kill()
            process.wait()
            os.close(terminal)
            os.close(far_end)

    def test_pipe_and_scan(self):
        commands = "".join(f"SET key:{i} v\r\nBF.ADD seen {i}\r\n" for i in range(20_000))
        self.assertIn("errors: 0, replies: 40000", cli("--pipe", stdin=commands))
        self.assertEqual(sorted(cli("--scan", "--pattern", "key:*").split()), sorted(f"key:{i}" for i in range(20_000)))
        self.assertEqual(cli("BF.EXISTS", "seen", "19999"), "1\n")

    def test_transaction(self):
        self.assertEqual(cli(stdin="MULTI\nSADD ids a\nCF.ADD filter a\nEXEC\n").split(), ["OK", "QUEUED", "QUEUED", "1", "1"])

    def test_dump_round_trip(self):
        cli("CF.ADD", "filter", "a")
        iterator, *chunk = cli("CF.SCANDUMP", "filter", "0").split()
        while iterator != "0":
            self.assertEqual(cli("CF.LOADCHUNK", "copy", iterator, *chunk), "OK\n")
            iterator, *chunk = cli("CF.SCANDUMP", "filter", iterator).split()
        self.assertEqual(cli("CF.COUNT", "copy", "a"), "1\n")

    def test_biggest_keys(self):
        cli(stdin="SET short x\nSET long 12345\nHSET hash a 1 b 2\nSADD set a b c\nBF.RESERVE bloom 0.01 100000\nCF.ADD cuckoo a\n")
        report = cli("--bigkeys")
        for line in ("Sampled 6 keys", '"long" has 5 bytes', '"hash" has 2 fields', '"set" has 3 members', "1 MBbloom--s"):
            self.assertIn(line, report)
        self.assertRegex(cli("--memkeys"), r'MBbloom-- found "bloom" has 13\d{4} bytes')

    def test_stat(self):
        cli("MSET", "a", "1", "b", "2")
        self.assertRegex(self.on_terminal(["--stat"], ("", "(+")), r"\n2 +\d+\.\d+[KM] +\d+ +0 +\d+ \(\+")

    def test_interactive_help(self):
        self.on_terminal(
            [],
            ("", "> "),
            ("help bf.madd\n", "key item [item ...]"),
            ("help bf.reserve\n", "key error_rate capacity [EXPANSION n] [NONSCALING] [SEED n] [WINDOW seconds]"),
            ("help client setinfo\n", "LIB-NAME name|LIB-VER version"),
            ("help mset\n", "key value [key value ...]"),
            ("help @cf\n", "Remove one copy of an item that was added"),
            ("BF.ADD seen a\n", "(integer) 1"),
        )

    def test_named_user_over_tls(self):
        files = os.environ["FFKV_CERTIFICATES"]
        secure = ["--tls", "--cacert", f"{files}/ca.pem", "--cert", f"{files}/client.pem", "--key", f"{files}/client.key"]
        done = subprocess.run(
            ["redis-cli", "-p", os.environ["FFKV_TLS_PORT"], *secure, "--user", "app", "CF.ADD", "app:seen", "a"],
            env={**os.environ, "REDISCLI_AUTH": os.environ["FFKV_PASSWORD"]},
            capture_output=True,
            text=True,
            check=True,
        )
        self.assertEqual(done.stdout + done.stderr, "1\n")

    def test_benchmark(self):
        arguments = ["redis-benchmark", *SERVER, "-q", "-n", "2000", "-P", "16", "-t", "set,get,incr,sadd,hset,spop,mset"]
        done = subprocess.run(arguments, capture_output=True, text=True, check=True)
        self.assertEqual([done.stdout.count("requests per second"), done.stderr], [7, ""])


unittest.main()
