package sse

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestEventsAreReadWhateverTheLineEnds(t *testing.T) {
	const stream = "data: {\"a\":\ndata:1}\n\n: a comment\n\nevent: chunk\ndata: {}\n\n\ndata: "
	for tail, want := range map[string]string{"[DONE]\n\n": "|[DONE]", "[DONE]": "|[DONE]", "{\"b\":2}\n": `|{"b":2}`, `{"b":`: ""} {
		want = `{"a": 1}|{}` + want
		for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
			for _, start := range []string{"", ByteOrderMark} {
				text := start + strings.ReplaceAll(stream+tail, "\n", lineEnd)
				for _, body := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
					var got []string
					r := NewReader(body)
					data, err := r.Next()
					for ; err == nil; data, err = r.Next() {
						got = append(got, string(data))
					}
					if strings.Join(got, "|") != want || !errors.Is(err, io.EOF) {
						t.Errorf("%q gave %q, then %v", text, got, err)
					}
				}
			}
		}
	}
}

type unreached struct{ *testing.T }

func (t unreached) Read([]byte) (int, error) {
	t.Error("the reader waited for more")
	return 0, io.EOF
}

func TestAnEventIsNotHeldBackForTheByteAfterIt(t *testing.T) {
	if data, err := NewReader(io.MultiReader(strings.NewReader("data: {}\r\r"), unreached{t})).Next(); string(data) != "{}" {
		t.Errorf("got %q, %v", data, err)
	}
}
