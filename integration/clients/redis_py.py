"""redis-py with its default options, and with those that most programs change."""

import os
import time
import unittest

import redis
from redis.cache import CacheConfig

ITEMS = [f"item:{i}" for i in range(100_000)]


class Defaults(unittest.TestCase):
    def options(self):
        return {}

    def connect(self, **more):
        client = redis.Redis(host="127.0.0.1", port=int(os.environ["FFKV_PORT"]), **self.options(), **more)
        self.addCleanup(client.close)
        return client

    def setUp(self):
        self.r = self.connect()
        self.r.flushall()

    def test_filters(self):
        bf, cf = self.r.bf(), self.r.cf()
        self.assertTrue(bf.reserve("b", 0.0001, 1000))
        self.assertEqual(bf.madd("b", "x", "y", "x"), [1, 1, 0])
        self.assertEqual(bf.mexists("b", "x", "z"), [1, 0])
        self.assertEqual(bf.card("b"), 2)
        self.assertEqual(cf.insert("c", ["x", "x"], capacity=100), [1, 1])
        self.assertTrue(cf.delete("c", "x"))
        self.assertEqual(cf.count("c", "x"), 1)

    def test_pipelines(self):
        for transaction in (True, False):
            pipe = self.r.pipeline(transaction=transaction)
            for item in ITEMS[:20_000]:
                pipe.sadd(f"set:{transaction}", item).execute_command("CF.ADD", "filter", item)
            self.assertEqual(pipe.execute(), [1] * 40_000)

    def test_session_manager(self):
        login = self.r.pipeline().hset("session", mapping={"user": "alice"}).expire("session", 3600)
        self.assertEqual(login.execute_command("CF.ADD", "sessions", "a").execute(), [1, True, 1])
        self.assertGreater(self.r.ttl("session"), 3000)
        with self.r.pipeline() as logout:
            logout.watch("session")
            self.connect().hincrby("session", "requests")
            logout.multi()
            self.assertRaises(redis.WatchError, logout.delete("session").execute)
        self.r.transaction(lambda p: (p.multi(), p.delete("session").execute_command("CF.DEL", "sessions", "a")), "session")
        self.assertEqual([self.r.cf().exists("sessions", "a"), self.r.exists("session")], [0, 0])

    def test_dump_round_trip(self):
        for key, commands, add in (("BF", self.r.bf(), self.r.bf().insert), ("CF", self.r.cf(), self.r.cf().insert)):
            add(key, ITEMS)
            pipe = self.r.pipeline()
            iterator, chunk = commands.scandump(key, 0)
            while iterator:
                commands.loadchunk("copy", iterator, chunk)
                pipe.execute_command(f"{key}.LOADCHUNK", "piped", iterator, chunk)
                iterator, chunk = commands.scandump(key, iterator)
            self.assertGreater(len(pipe.execute()), 2)
            for copy in ("copy", "piped"):
                self.assertTrue(all(commands.mexists(copy, *ITEMS)))
                self.r.delete(copy)

    def test_scans_and_reports(self):
        self.r.mset(dict.fromkeys(ITEMS[:5000], 1))
        self.r.hset("hash", mapping=dict.fromkeys(ITEMS[:3000], 1))
        self.assertEqual(len(set(self.r.scan_iter(match="item:*"))), 5000)
        self.assertEqual(len(dict(self.r.hscan_iter("hash"))), 3000)
        self.assertEqual(self.r.info()["db0"]["keys"], 5001)
        self.assertIn(str(self.r.client_id()), [client["id"] for client in self.r.client_list()])
        self.assertEqual(self.r.client_info()["db"], 0)
        self.assertEqual(self.r.command()["mset"]["step_count"], 2)
        self.assertEqual(self.r.config_get("appendonly"), {"appendonly": "yes"})


class Decoding(Defaults):
    def options(self):
        return {"decode_responses": True, "db": 2, "client_name": "app"}

    def test_scans_and_reports(self):
        self.r.set("k", "v")
        self.assertEqual([self.r.info()["db2"]["keys"], self.r.client_getname(), self.r.get("k")], [1, "app", "v"])


class Resp3(Defaults):
    def options(self):
        return {"protocol": 3}

    def test_client_side_cache(self):
        cached = self.connect(cache_config=CacheConfig())
        self.assertEqual([cached.sismember("ids", "a"), cached.get_cache().size], [0, 1])
        self.r.sadd("ids", "a")
        deadline = time.monotonic() + 20
        while not cached.sismember("ids", "a"):
            self.assertLess(time.monotonic(), deadline)


class Secure(unittest.TestCase):
    def connect(self, user, password=os.environ["FFKV_PASSWORD"], **more):
        files = os.environ["FFKV_CERTIFICATES"]
        client = redis.Redis.from_url(
            f"rediss://127.0.0.1:{os.environ['FFKV_TLS_PORT']}",
            username=user,
            password=password,
            ssl_ca_certs=f"{files}/ca.pem",
            ssl_certfile=f"{files}/client.pem",
            ssl_keyfile=f"{files}/client.key",
            **more,
        )
        self.addCleanup(client.close)
        return client

    def test_named_user_over_tls(self):
        for protocol in (2, 3):
            r = self.connect("app", protocol=protocol, decode_responses=True)
            self.assertEqual(r.acl_whoami(), "app")
            pipe = r.pipeline(transaction=False)
            for item in ITEMS:
                pipe.execute_command("CF.ADD", "app:seen", item)
            self.assertTrue(all(pipe.execute()))
            self.assertTrue(all(r.cf().mexists("app:seen", *ITEMS)))
            self.assertRaises(redis.exceptions.NoPermissionError, r.get, "other")
        self.assertRaises(redis.exceptions.AuthenticationError, self.connect("app", "wrong").ping)

    def test_slowlog(self):
        r = self.connect("root")
        r.bf().madd("seen", "a", "b")
        self.assertEqual(r.slowlog_get(1)[0]["command"], b"BF.MADD seen ... (2 more arguments)")


unittest.main()
