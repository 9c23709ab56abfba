// ioredis with its default options. It has no methods for filters.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import Redis from "ioredis";

const connect = () => new Redis(Number(process.env.FFKV_PORT), "127.0.0.1");
const [client, other] = [connect(), connect()];
const items = Array.from({ length: 100_000 }, (_, i) => `item:${i}`);
const numbers = (replies) => replies.map(Number);
const results = (replies) => numbers(replies.map(([error, result]) => (error ? assert.fail(error) : result)));
after(() => Promise.all([client.quit(), other.quit()]));

test("filters", async () => {
  assert.equal(await client.call("BF.RESERVE", "b", 0.0001, 1000), "OK");
  assert.deepEqual(numbers(await client.call("BF.MADD", "b", "x", "y", "x")), [1, 1, 0]);
  assert.deepEqual(numbers(await client.call("BF.MEXISTS", "b", "x", "z")), [1, 0]);
});

test("pipelines and scans", async () => {
  const some = items.slice(0, 10_000);
  assert.deepEqual(new Set(results(await client.pipeline(some.map((item) => ["sadd", "set", item])).exec())), new Set([1]));
  assert.deepEqual((await client.sscanStream("set").toArray()).flat().sort(), some.sort());
});

test("transactions", async () => {
  assert.deepEqual(results(await client.multi().hset("session", { user: "alice" }).expire("session", 3600).call("CF.ADD", "sessions", "a").exec()), [1, 1, 1]);
  assert.deepEqual(await client.hgetall("session"), { user: "alice" });
  const logOut = () => client.multi().del("session").call("CF.DEL", "sessions", "a").exec();
  await client.watch("session");
  await other.hincrby("session", "requests", 1);
  assert.equal(await logOut(), null);
  assert.deepEqual(results(await logOut()), [1, 1]);
});

test("dump round trip", async () => {
  await client.call("CF.INSERT", ["seen", "ITEMS", ...items]);
  for (let page = await client.call("CF.SCANDUMP", "seen", 0); page[0]; page = await client.call("CF.SCANDUMP", "seen", page[0])) {
    await other.call("CF.LOADCHUNK", "copy", ...page);
  }
  assert.deepEqual(new Set(numbers(await client.call("CF.MEXISTS", ["copy", ...items]))), new Set([1]));
});

test("a named user over TLS", async (t) => {
  const file = (name) => readFileSync(`${process.env.FFKV_CERTIFICATES}/${name}`);
  const tls = { ca: file("ca.pem"), cert: file("client.pem"), key: file("client.key") };
  const app = new Redis({ host: "127.0.0.1", port: Number(process.env.FFKV_TLS_PORT), username: "app", password: process.env.FFKV_PASSWORD, tls });
  t.after(() => app.quit());
  assert.deepEqual(new Set(numbers(await app.call("CF.INSERT", ["app:seen", "ITEMS", ...items]))), new Set([1]));
  await assert.rejects(app.get("other"), /NOPERM/);
});
