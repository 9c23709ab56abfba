package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/ffkv/ffkv/protocol/resp"
)

// batchBytes keeps a command from holding its key for long.
const batchBytes = 128 << 10

// filterType is how commands and people name a type of filter.
type filterType struct{ name, prefix string }

var (
	bloomType  = filterType{"bloom", "BF."}
	cuckooType = filterType{"cuckoo", "CF."}
)

var errNoKey = errors.New("there is no key")

func (c *connection) filterAt(key string) (filterType, error) {
	switch reply, err := c.call("TYPE", key); {
	case err != nil:
		return filterType{}, err
	case reply.Text == "MBbloom--":
		return bloomType, nil
	case reply.Text == "MBbloomCF":
		return cuckooType, nil
	case reply.Text == "none":
		return filterType{}, refusal{fmt.Errorf("%w %q", errNoKey, key)}
	default:
		return filterType{}, refusal{fmt.Errorf("%q is a %s, not a filter", key, reply.Text)}
	}
}

// batch is the items of one command, encoded.
type batch struct {
	resp.Writer
	items []struct{ start, end int32 }
}

// batcher sends a file's items as many commands, which differ only in their items.
type batcher struct {
	pipeline
	command []string
	// answer gets each item with its part of the reply, in order.
	answer func(item []byte, reply *resp.Value)
	// betweenBatches may drain the pipeline and use the connection.
	betweenBatches func() error

	ring           [pipelineDepth + 1]batch
	oldest, newest int
}

// run calls onLull once all that has come of a stream has been answered.
func (b *batcher) run(c *connection, file *itemFile, bar *progress, onLull func()) error {
	b.pipeline = pipeline{connection: c, take: b.takeReply}
	file.onLull = func() {
		if cmp.Or(b.sendBatch(), b.drain()) == nil {
			onLull()
		}
	}
	err := file.each(bar, func(item []byte) error {
		open := &b.ring[b.newest]
		open.Bulk(item)
		end := int32(len(open.Buf) - len("\r\n"))
		if open.items = append(open.items, struct{ start, end int32 }{end - int32(len(item)), end}); len(open.Buf) < batchBytes {
			return b.err
		}
		return b.sendBatch()
	})
	// What precedes a fault in the file is sent too, so that one number says how far it got.
	_ = b.sendBatch() // The pipeline keeps the error.
	return cmp.Or(b.drain(), err)
}

func (b *batcher) sendBatch() error {
	if b.betweenBatches != nil && b.err == nil {
		b.err = b.betweenBatches()
	}
	full := &b.ring[b.newest]
	if len(full.items) == 0 || b.err != nil {
		return b.err
	}
	b.Requests.Array(len(b.command) + len(full.items))
	b.Requests.BulkStrings(b.command...)
	b.Requests.Buf = append(b.Requests.Buf, full.Buf...)
	b.newest = (b.newest + 1) % len(b.ring)
	next := &b.ring[b.newest]
	if next.Buf, next.items = next.Buf[:0], next.items[:0]; cap(next.Buf) > 4*batchBytes {
		next.Buf = nil // It held a long item.
	}
	return b.send()
}

func (b *batcher) takeReply() error {
	sent, answered := &b.ring[b.oldest], 0
	b.oldest = (b.oldest + 1) % len(b.ring)
	_, err := b.checked(b.ReceiveEach(func(reply *resp.Value) {
		if answered < len(sent.items) {
			b.answer(sent.Buf[sent.items[answered].start:sent.items[answered].end], reply)
		}
		answered++
	}))
	if err == nil && answered != len(sent.items) {
		return fmt.Errorf("the server gave %d answers for %d items", answered, len(sent.items))
	}
	return err
}
