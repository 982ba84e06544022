package ingest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// fault is what is wrong with an archive. DuckDB notices neither, so every archive is unpacked once here before it is loaded.
type fault string

const (
	endsEarly fault = "the archive is cut short"
	damaged   fault = "the archive is damaged"
)

// read passes the file's content, unpacked, to use. It sets f.compression from the first bytes.
// The content of an archive ends where it can no longer be unpacked, which sets f.fault.
func (f *file) read(use func(*bufio.Reader) error) error {
	raw, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer raw.Close()
	r := bufio.NewReaderSize(raw, headBytes)
	magic, _ := r.Peek(4) // a shorter file is plain text
	content := &unpacker{fault: &f.fault}
	switch {
	case hasPrefix(magic, "\x1f\x8b"):
		f.compression = "gzip"
		content.Reader, content.err = gzip.NewReader(r)
	case hasPrefix(magic, "\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"): // pzstd starts with a frame to skip
		f.compression = "zstd"
		z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return err
		}
		defer z.Close()
		content.Reader = z
	default:
		f.compression = "none"
		return use(r)
	}
	return use(bufio.NewReaderSize(content, headBytes))
}

// readThrough finds any fault of the archive.
func (f *file) readThrough(ctx context.Context) error {
	return f.read(func(r *bufio.Reader) error {
		_, err := io.Copy(io.Discard, interruptible{ctx, r})
		return err
	})
}

// unpacker turns a decompressor's errors into the end of the content, and a fault.
type unpacker struct {
	io.Reader
	err   error
	fault *fault
}

func (u *unpacker) Read(p []byte) (n int, err error) {
	if u.err == nil {
		n, u.err = u.Reader.Read(p)
	}
	switch _, fromDisk := errors.AsType[*fs.PathError](u.err); {
	case u.err == nil || errors.Is(u.err, io.EOF) || fromDisk:
		return n, u.err
	case errors.Is(u.err, io.ErrUnexpectedEOF):
		*u.fault = endsEarly
	default:
		*u.fault = damaged
	}
	return n, io.EOF
}

// foreignArchive names the kind of an archive that is not read, by the first bytes of the content.
func foreignArchive(head []byte) string {
	const tarMagicAt = 257
	switch {
	case hasPrefix(head, "\xfd7zXZ\x00"):
		return "xz"
	case hasPrefix(head, "BZh") && hasPrefix(head[min(len(head), 4):], "1AY&SY"):
		return "bzip2"
	case hasPrefix(head, "\x04\x22\x4d\x18"):
		return "lz4"
	case hasPrefix(head, "7z\xbc\xaf"):
		return "7z"
	case hasPrefix(head[min(len(head), tarMagicAt):], "ustar\x00", "ustar  \x00"):
		return "tar"
	case hasPrefix(head, "\x1f\x8b", "\x28\xb5\x2f\xfd"):
		return "twice packed"
	}
	return ""
}

// archiveError is the error for an archive of which nothing can be read.
type archiveError string

func (e archiveError) Error() string { return string(e) }

func (f fault) beforeAnyRow() error {
	return archiveError(string(f) + " before its first whole row; copy it again")
}

// blameDamage adds the likely cause to an error in reading t, if one of its archives is damaged.
func (t *table) blameDamage(err error) error {
	if i := slices.IndexFunc(t.files, func(f file) bool { return f.fault == damaged }); i >= 0 {
		return fmt.Errorf("%s: %s, which may have garbled its rows; copy it again, or leave it out\n%w", t.files[i].name, damaged, err)
	}
	return err
}

// probeSalvaged returns the table of t's whole rows.
func (l *loader) probeSalvaged(ctx context.Context, t *table) (*table, error) {
	f, err := l.salvage(ctx, t)
	if err != nil {
		return t, err
	}
	f.salvaged = true
	return l.probeHead(ctx, f)
}

// salvage copies the whole rows of t, whose archive has a fault. A row that is cut could pass for whole, with another value in its last cell.
func (l *loader) salvage(ctx context.Context, t *table) (file, error) {
	f := t.files[0]
	return l.spool.copyOf(f, func(w *bufio.Writer) error {
		return f.read(func(content *bufio.Reader) error {
			r := interruptible{ctx, content}
			if t.container == jsonArray || t.container == jsonObjects {
				copyWholeObjects(w, r, t.container == jsonArray)
				return ctx.Err()
			}
			rows := t.newRowReader(r)
			for rows.next() && rows.ended {
				_, _ = w.Write(rows.text) // the flush reports it
			}
			return rows.err
		})
	})
}

// copyWholeObjects writes the objects of r, one to a line, until one is not valid.
func copyWholeObjects(w *bufio.Writer, r io.Reader, inArray bool) {
	decoder := json.NewDecoder(r)
	if inArray {
		_, _ = decoder.Token() // the bracket, which the probe saw
	}
	var line bytes.Buffer
	write := func(object []byte) {
		line.Reset()
		if json.Compact(&line, object) == nil {
			_, _ = w.Write(append(line.Bytes(), '\n')) // the flush reports it
		}
	}
	for object := range wholeValues(decoder) {
		write(object)
	}
	if !inArray {
		write(closePage(json.NewDecoder(decoder.Buffered())))
	}
}

// closePage returns an API's page that was cut, with those of its rows that are whole. Anything else gives nothing.
func closePage(decoder *json.Decoder) []byte {
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return nil
	}
	for {
		token, _ := decoder.Token()
		key, ok := token.(string)
		if ok && slices.Contains(envelopeKeys, key) {
			if open, _ := decoder.Token(); open != json.Delim('[') {
				return nil
			}
			rows := slices.Collect(wholeValues(decoder))
			if len(rows) == 0 {
				return nil
			}
			return fmt.Appendf(nil, "{%q: [%s]}", key, bytes.Join(rows, []byte(",")))
		}
		if !ok || decoder.Decode(new(json.RawMessage)) != nil {
			return nil
		}
	}
}

func wholeValues(decoder *json.Decoder) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for decoder.More() {
			var value json.RawMessage
			if decoder.Decode(&value) != nil || !yield(value) {
				return
			}
		}
	}
}
