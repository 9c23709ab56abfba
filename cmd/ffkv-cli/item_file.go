package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/spf13/pflag"

	"github.com/ffkv/ffkv/cmd/internal/items"
)

const itemFileDetails = `FILE has one item a line, or is CSV with a header. It may be - for standard input,
or end in .gz or .zst. Line ends, blank lines and a byte-order mark are not part of any item.`

// maxZstdWindow takes all that zstd makes without --long or --ultra.
const maxZstdWindow = 32 << 20

// itemFile is a file of items, and how to read it.
type itemFile struct {
	*input
	format    items.Format
	delimiter string
}

func (f *itemFile) declare(flags *pflag.FlagSet) {
	flags.StringVar(&f.format.Column, "column", "", "read the CSV column of this `NAME`")
	flags.StringVar(&f.delimiter, "delimiter", "", "the `CHARACTER` between columns, or tab; by default whichever of , ; | and tab the header has")
	flags.IntVar(&f.format.SkipLines, "skip-lines", 0, "ignore the first `N` lines, such as a title")
	flags.BoolVar(&f.format.Trim, "trim", false, "drop the spaces around an item")
	flags.BoolVar(&f.format.Verbatim, "verbatim", false, "keep the spaces around an item, and take bytes that are not UTF-8 text")
}

// settle checks the options, and that they fit the file's name.
func (f *itemFile) settle(flags *pflag.FlagSet, path string) error {
	f.format.HeaderIsNext = flags.Changed("skip-lines")
	delimiter := strings.NewReplacer("tab", "\t", `\t`, "\t").Replace(f.delimiter)
	if delimiter != "" {
		f.format.Delimiter, _ = utf8.DecodeRuneInString(delimiter)
	}
	switch kind := filepath.Ext(strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(path), ".gz"), ".zst")); {
	case flags.Changed("column") && strings.TrimSpace(f.format.Column) == "":
		return errors.New("--column is empty")
	case flags.Changed("delimiter") && f.format.Column == "":
		return errors.New("--delimiter needs --column")
	case flags.Changed("delimiter") && (utf8.RuneCountInString(delimiter) != 1 || strings.ContainsAny(delimiter, "\"\r\n\ufffd")):
		return errors.New("--delimiter is one character other than a quote or a line end, or the word tab")
	case f.format.SkipLines < 0:
		return errors.New("--skip-lines cannot be negative")
	case f.format.Trim && f.format.Verbatim:
		return errors.New("give either --trim or --verbatim")
	case (kind == ".csv" || kind == ".tsv") && f.format.Column == "" && !f.format.Verbatim:
		return fmt.Errorf("%s is a table: give --column NAME, or --verbatim if each whole line is an item", path)
	}
	return nil
}

// each reads on from where the input is.
func (f *itemFile) each(bar *progress, visit func(item []byte) error) error {
	defer bar.end()
	var r io.Reader = bufio.NewReaderSize(bar.following(f.input), 256<<10)
	switch strings.ToLower(filepath.Ext(f.name)) {
	case ".gz":
		unzipped, err := gzip.NewReader(r)
		if r = unzipped; err != nil {
			return f.blame(fmt.Errorf("not a gzip file: %w", err))
		}
	case ".zst":
		// With no goroutines, the input's lulls come on this one.
		unzipped, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if r = unzipped; err != nil {
			return err
		}
		defer unzipped.Close()
	}
	var visitErr error
	err := f.format.Each(r, func(item []byte) error {
		visitErr = visit(item)
		return visitErr
	})
	if visitErr != nil {
		return visitErr
	}
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		err = fmt.Errorf("it takes over %s to unpack: pipe it in from zstd -dc", size(maxZstdWindow))
	}
	return f.blame(err)
}

// count also finds any fault of the file, and leaves it at its start.
func (f *itemFile) count() (n int64, err error) {
	if err = f.rewind(); err == nil {
		err = f.each(newProgress("counting", f.size), func([]byte) error { n++; return nil })
	}
	if err != nil {
		return 0, err
	}
	return n, f.rewind()
}
