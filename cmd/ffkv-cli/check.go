package main

import (
	"context"
	"os"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/ffkv/ffkv/protocol/resp"
)

var checkVerb = verb{
	name: "check", args: "KEY FILE", summary: "Print those of a file's items that a filter may hold",
	details: itemFileDetails + "\nA missing key is an error.",
	example: "check seen today.txt --absent",
	shared:  append([]string{"raw", "no-raw"}, readFlags...), declare: declareCheck,
}

type check struct {
	flags  *pflag.FlagSet
	file   itemFile
	absent bool
}

func declareCheck(flags *pflag.FlagSet) action {
	ch := &check{flags: flags}
	flags.BoolVar(&ch.absent, "absent", false, "print instead the items that it certainly does not hold")
	ch.file.declare(flags)
	return ch.run
}

func (ch *check) run(ctx context.Context, o *options, args []string) (err error) {
	key, path := args[0], args[1]
	if err := ch.file.settle(ch.flags, path); err != nil {
		return usageError(err, "check")
	}
	if ch.file.input, err = openInput(ctx, path); err != nil {
		return err
	}
	defer ch.file.close()
	return o.reading(ctx, func(c *connection) error {
		kind, err := c.filterAt(key)
		if err != nil {
			return err
		}
		b := batcher{command: []string{kind.prefix + "MEXISTS", key}, mustExist: true, betweenBatches: o.stdout.Flush}
		b.answer = func(item []byte, reply *resp.Value) {
			if (reply.Text == "0") == ch.absent {
				o.printItem(item)
			}
		}
		bar := newProgress("checking", ch.file.size)
		if isTerminal(os.Stdout) {
			bar.end()
		}
		return b.run(c, &ch.file, bar)
	})
}

func (o *options) printItem(item []byte) {
	switch {
	case o.json:
		o.print(jsonString(string(item)))
	case o.raw:
		_, _ = o.stdout.Write(item) // It keeps the error.
	default:
		quoted := strconv.Quote(string(item))
		o.print(quoted[1 : len(quoted)-1])
	}
	_ = o.stdout.WriteByte('\n')
}
