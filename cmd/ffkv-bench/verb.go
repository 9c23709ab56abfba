package main

const (
	// itemMark stands for an item in a command, and keyMark ends a key that has a number.
	itemMark, keyMark = "ITEM", ":00000000"

	exactValue = "a value of 32 bytes, as a token."
	valueReply = "$32\r\n" + exactValue + "\r\n"
	nullReply  = "$-1\r\n"
	no, yes    = ":0\r\n", ":1\r\n"
)

// class is which items a command is sent.
type class int

const (
	present class = iota // those that the server was filled with
	absent
	fresh // each is sent once
)

// answer is the reply to an item of a class. A filter may get a doubtful one's digit wrong.
type answer struct {
	items    class
	reply    string
	doubtful bool
}

// verb is something to do with items. It takes its answers in turn.
type verb struct {
	// one is the command for one item. If there is a command for many, they follow it.
	one, many []string
	writes    bool
	answers   []answer
}

func (f filter) key() string { return f.name + keyMark }

func (f filter) adding() verb {
	return verb{[]string{f.prefix + "ADD", f.key(), itemMark}, f.addMany(f.key()), true, []answer{{fresh, yes, f == bloom}}}
}

func (f filter) lookingUp() verb {
	return verb{[]string{f.prefix + "EXISTS", f.key(), itemMark}, f.lookupMany(f.key()), false, []answer{{present, yes, false}, {absent, no, true}}}
}

var (
	deleting = verb{one: []string{"CF.DEL", cuckoo.key(), itemMark}, writes: true, answers: []answer{{present, yes, false}}}
	counting = verb{one: []string{"CF.COUNT", cuckoo.key(), itemMark}, answers: []answer{{present, yes, true}, {absent, no, true}}}
)

// exactType is a type whose every reply is known beforehand.
type exactType struct {
	name              string
	adding, lookingUp verb
}

func newExactType(name string, add, lookup []string, added, found, missing string) exactType {
	return exactType{
		name,
		verb{one: add, writes: true, answers: []answer{{fresh, added, false}}},
		verb{one: lookup, answers: []answer{{present, found, false}, {absent, missing, false}}},
	}
}

var (
	stringType = newExactType("String", []string{"SET", itemMark, exactValue}, []string{"GET", itemMark}, "+OK\r\n", valueReply, nullReply)
	hashType   = newExactType("Hash", []string{"HSET", itemMark, "field", exactValue}, []string{"HGET", itemMark, "field"}, yes, valueReply, nullReply)
	setType    = newExactType("Set", []string{"SADD", "Set" + keyMark, itemMark}, []string{"SISMEMBER", "Set" + keyMark, itemMark}, yes, yes, no)
)
