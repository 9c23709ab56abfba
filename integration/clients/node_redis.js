// node-redis with its default options.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { createClient, WatchError } from "redis";

const connect = (options) => createClient({ url: `redis://127.0.0.1:${process.env.FFKV_PORT}`, ...options }).connect();
const [client, other] = [await connect(), await connect()];
const items = Array.from({ length: 100_000 }, (_, i) => `item:${i}`);
after(async () => assert.deepEqual([await client.quit(), await other.quit()], ["OK", "OK"]));

test("filters", async () => {
  await client.bf.reserve("b", 0.0001, 1000);
  assert.deepEqual(await client.bf.mAdd("b", ["x", "y", "x"]), [true, true, false]);
  assert.deepEqual(await client.bf.mExists("b", ["x", "z"]), [true, false]);
  assert.equal((await client.bf.info("b")).Capacity, 1000);
  assert.deepEqual(await client.cf.insert("c", ["x", "x"]), [true, true]);
  assert.equal(await client.cf.del("c", "x"), true);
  assert.equal(await client.cf.count("c", "x"), 1);
});

test("pipelines and scans", async () => {
  const some = items.slice(0, 10_000);
  assert.deepEqual(new Set(await Promise.all(some.map((item) => client.set(item, "v")))), new Set(["OK"]));
  const found = [];
  for await (const keys of client.scanIterator({ MATCH: "item:*" })) found.push(...keys);
  assert.deepEqual(found.sort(), some.sort());
});

test("transactions", async () => {
  assert.deepEqual(await client.multi().hSet("session", { user: "alice" }).expire("session", 3600).cf.add("sessions", "a").exec(), [1, 1, true]);
  assert.deepEqual({ ...(await client.hGetAll("session")) }, { user: "alice" });
  const logOut = () => client.multi().del("session").cf.del("sessions", "a").exec();
  await client.watch("session");
  await other.hIncrBy("session", "requests", 1);
  await assert.rejects(logOut, WatchError);
  assert.deepEqual(await logOut(), [1, true]);
});

test("dump round trip", async () => {
  await client.bf.mAdd("seen", items);
  for (let page = await client.bf.scanDump("seen", 0); page.iterator; page = await client.bf.scanDump("seen", page.iterator)) {
    await other.bf.loadChunk("copy", page.iterator, page.chunk);
  }
  assert.deepEqual(new Set(await client.bf.mExists("copy", items)), new Set([true]));
});

test("client-side cache", async (t) => {
  const cached = await connect({ RESP: 3, clientSideCache: {} });
  t.after(() => cached.destroy());
  assert.deepEqual([await cached.get("cached"), await cached.get("cached"), cached.clientSideCache.stats().hitCount], [null, null, 1]);
  await other.set("cached", "new");
  await cached.ping(); // The invalidation comes before its reply.
  assert.equal(await cached.get("cached"), "new");
});

test("a named user over TLS", async (t) => {
  const file = (name) => readFileSync(`${process.env.FFKV_CERTIFICATES}/${name}`);
  const tls = { ca: file("ca.pem"), cert: file("client.pem"), key: file("client.key") };
  const app = await connect({ url: `rediss://app:${process.env.FFKV_PASSWORD}@127.0.0.1:${process.env.FFKV_TLS_PORT}`, socket: { tls: true, ...tls } });
  t.after(() => app.quit());
  assert.deepEqual(new Set(await app.cf.insert("app:seen", items)), new Set([true]));
  await assert.rejects(app.get("other"), /NOPERM/);
});
