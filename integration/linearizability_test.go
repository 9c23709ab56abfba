package integration

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/ffkv/ffkv/protocol/resp"
)

// store is the model: numbers at a, b and c, and how many copies of one item
// the Cuckoo filter f holds, or that the hash h counts.
type store map[string]int

// request is one command, or a transaction of several. With a condition, the
// transaction watched a key and then saw that value there.
type request struct {
	commands  [][]string
	condition []string
}

// aborted is the reply of a transaction that WATCH stopped.
const aborted = "aborted"

func (s store) show(key string) string {
	if n, found := s[key]; found {
		return strconv.Itoa(n)
	}
	return ""
}

func (s store) apply(command []string) (reply string) {
	switch name, args := command[0], command[1:]; name {
	case "INCR", "HINCRBY":
		s[args[0]]++
		return s.show(args[0])
	case "CF.ADD":
		s[args[0]]++
		return "1"
	case "CF.COUNT":
		return strconv.Itoa(s[args[0]])
	case "GET", "HGET":
		return s.show(args[0])
	case "MGET":
		return s.show(args[0]) + " " + s.show(args[1]) + " " + s.show(args[2])
	case "SET", "MSET":
		for pair := range slices.Chunk(args, 2) {
			s[pair[0]], _ = strconv.Atoi(pair[1])
		}
	case "DEL":
		before := len(s)
		maps.DeleteFunc(s, func(key string, _ int) bool { return slices.Contains(args, key) })
		return strconv.Itoa(before - len(s))
	case "RENAME":
		n, found := s[args[0]]
		if !found {
			return "ERR no such key"
		}
		delete(s, args[0])
		s[args[1]] = n
	case "DBSIZE":
		return strconv.Itoa(len(s))
	case "FLUSHDB":
		clear(s)
	}
	return "OK"
}

// The signatures are porcupine's.
var storeModel = porcupine.Model{
	Init:  func() any { return store{} },
	Equal: func(a, b any) bool { return maps.Equal(a.(store), b.(store)) },
	Step: func(state, input, output any) (bool, any) {
		s, r := maps.Clone(state.(store)), input.(request)
		if r.condition != nil && (output == aborted || s.show(r.condition[0]) != r.condition[1]) {
			return output == aborted, s
		}
		var replies []string
		for _, command := range r.commands {
			replies = append(replies, s.apply(command))
		}
		return output == strings.Join(replies, " "), s
	},
}

func flatten(v resp.Value) string {
	if v.Elements == nil {
		return v.Text
	}
	var parts []string
	for _, element := range v.Elements {
		parts = append(parts, flatten(element))
	}
	return strings.Join(parts, " ")
}

// longField makes its hash one that is stored field by field.
var longField = strings.Repeat("n", 9000)

func randomCommand(random *rand.Rand) []string {
	keys := []string{"a", "b", "c"}
	random.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	n := strconv.Itoa(1000 * random.IntN(1000))
	if random.IntN(100) == 0 {
		return []string{"FLUSHDB"}
	}
	all := [][]string{
		{"GET", keys[0]}, {"SET", keys[0], n}, {"INCR", keys[0]}, {"INCR", keys[0]},
		{"HINCRBY", "h", longField, "1"}, {"HGET", "h", longField}, {"CF.ADD", "f", "item"}, {"CF.COUNT", "f", "item"},
		{"MGET", keys[0], keys[1], keys[2]}, {"MGET", keys[0], keys[1], keys[2]}, {"MSET", keys[0], n, keys[1], n},
		{"DEL", keys[0], "f", "h"}, {"RENAME", keys[0], keys[1]}, {"DBSIZE"},
	}
	return all[random.IntN(len(all))]
}

// recorder is one client's part of a history.
type recorder struct {
	t       *testing.T
	client  *resp.Client
	started time.Time
	history []porcupine.Operation
}

func (r *recorder) do(command ...string) resp.Value {
	reply, err := r.client.Do(command...)
	if err != nil {
		r.t.Error(err)
	}
	return reply
}

func (r *recorder) record(input request, last ...string) string {
	call := time.Since(r.started)
	reply := r.do(last...)
	output := flatten(reply)
	if last[0] == "EXEC" && reply.Type == resp.Null {
		output = aborted
	}
	r.history = append(r.history, porcupine.Operation{Input: input, Output: output, Call: int64(call), Return: int64(time.Since(r.started))})
	return output
}

func (r *recorder) single(command ...string) string {
	return r.record(request{commands: [][]string{command}}, command...)
}

func (r *recorder) step(random *rand.Rand) {
	var transaction request
	switch random.IntN(5) {
	case 0:
		r.do("WATCH", "a")
		transaction.condition = []string{"a", r.single("GET", "a")}
	case 1:
	default:
		r.single(randomCommand(random)...)
		return
	}
	r.do("MULTI")
	for range 2 + random.IntN(3) {
		transaction.commands = append(transaction.commands, randomCommand(random))
		r.do(transaction.commands[len(transaction.commands)-1]...)
	}
	r.record(transaction, "EXEC")
}

func TestConcurrentHistoryIsLinearizable(t *testing.T) {
	t.Parallel()
	for _, mode := range [][2]string{{"strict", "memory"}, {"everysec", "memory"}, {"strict", "hybrid"}, {"everysec", "hybrid"}} {
		// So small a cache holds writers for checkpoints, which then leave most keys only on disk.
		d := start(t, "--data-dir", t.TempDir(), "--durability", mode[0], "--storage", mode[1], "--checkpoint-wal-bytes", "16KiB", "--cache-bytes", "64KiB")
		recorders, started := make([]recorder, 6), time.Now()
		var running sync.WaitGroup
		for i := range recorders {
			recorders[i] = recorder{t: t, client: resp.NewClient(d.dial()), started: started}
			running.Go(func() {
				for random := rand.New(rand.NewPCG(uint64(i), 0)); len(recorders[i].history) < 1200; {
					recorders[i].step(random)
				}
			})
		}
		running.Wait()
		var history []porcupine.Operation
		outcomes := map[string]int{}
		for _, r := range recorders {
			history = append(history, r.history...)
		}
		for _, op := range history {
			outcomes[fmt.Sprint(op.Input.(request).condition != nil, op.Output == aborted)]++
		}
		if outcomes["true true"] == 0 || outcomes["true false"] == 0 {
			t.Errorf("%s: the clients did not contend: %v", mode, outcomes)
		}
		if result := porcupine.CheckOperationsTimeout(storeModel, history, patience); result != porcupine.Ok {
			t.Errorf("%s: the history of %d operations is %v", mode, len(history), result)
		}
	}
}
