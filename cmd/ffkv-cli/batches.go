package main

import (
	"cmp"
	"fmt"

	"github.com/ffkv/ffkv/protocol/resp"
)

// batchBytes keeps a command from holding its key for long.
const batchBytes = 128 << 10

// batch is the items of one command, encoded.
type batch struct {
	resp.Writer
	items []struct{ start, end int32 }
}

// batcher sends a file's items as many commands, which differ only in their items.
type batcher struct {
	pipeline
	command []string
	// mustExist is for a command that takes a missing key for an empty filter. A transaction then rules that out.
	mustExist bool
	// answer gets each item with its part of the reply, in order.
	answer func(item []byte, reply *resp.Value)
	// betweenBatches may drain the pipeline and use the connection. It is also
	// called once all that has come of a stream has been answered.
	betweenBatches func() error

	ring           [pipelineDepth + 1]batch
	oldest, newest int
}

func (b *batcher) run(c *connection, file *itemFile, bar *progress) error {
	b.pipeline = pipeline{connection: c, take: b.takeReply}
	file.onLull = func() error { return cmp.Or(b.sendBatch(), b.drain(), b.sendBatch()) }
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
	if b.mustExist {
		b.Requests.Command("MULTI")
		b.Requests.Command("TYPE", b.command[1])
	}
	b.Requests.Array(len(b.command) + len(full.items))
	b.Requests.BulkStrings(b.command...)
	if b.Requests.Buf = append(b.Requests.Buf, full.Buf...); b.mustExist {
		b.Requests.Command("EXEC")
	}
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
	if b.mustExist && b.err == nil {
		b.err = b.takeType()
	}
	if b.mustExist && b.err != nil {
		return b.err // Its replies stay unread, and so none of them is believed.
	}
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

// takeType reads the replies of a transaction up to that of its last command.
func (b *batcher) takeType() error {
	for range []string{"MULTI", "TYPE", b.command[0]} {
		if _, err := b.receive(); err != nil {
			return err
		}
	}
	if _, err := b.checked(b.ReceiveStart()); err != nil {
		return err
	}
	reply, err := b.receive()
	if err == nil {
		_, err = filterTypeOf(b.command[1], reply.Text)
	}
	return err
}
