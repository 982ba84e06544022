package report

import (
	"bytes"
	"fmt"
	"html"
	"regexp"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
)

// markup matches what GitHub would read as Markdown, HTML or maths, and a list marker at the start.
var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>|~&#$!]|^[-+] |^\\d+[.)] ")

// mention matches what would notify someone. A backslash does not stop that, but an invisible joiner does.
var mention = strings.NewReplacer("@", "@\u2060")

func escapeMarkdown(text string) string {
	return mention.Replace(markup.ReplaceAllStringFunc(strings.TrimSpace(Plain(text)), func(mark string) string {
		at := len(strings.TrimSpace(mark)) - 1
		return mark[:at] + `\` + mark[at:]
	}))
}

func writeMarkdown(out *bytes.Buffer, d *Document) {
	title := "## hindcast " + d.Command
	if d.Verdict != figure.NoVerdict {
		title += ": " + d.Verdict.String()
	}
	parts := []string{title}
	if d.Headline != "" {
		parts = append(parts, "**"+escapeMarkdown(d.Headline)+"**")
	}
	parts = append(parts, markdownSection(d.opening())...)
	parts = append(parts, escapeMarkdown(d.basis()))
	for _, s := range d.Sections {
		parts = append(parts, markdownSection(s)...)
	}
	parts = append(parts, markdownSection(d.warningsSection())...)
	if key := d.key(); key != "" {
		parts = append(parts, markdownBlock(Note(key)))
	}

	gap := ""
	for _, part := range parts {
		if part != "" {
			out.WriteString(gap + part + "\n")
			gap = "\n"
		}
	}
}

func markdownSection(s *Section) (parts []string) {
	for _, b := range s.visible(false) {
		parts = append(parts, markdownBlock(b))
	}
	switch {
	case len(parts) == 0 || s.Title == "":
		return parts
	case s.Folded:
		summary := "<details><summary>" + mention.Replace(html.EscapeString(Plain(s.Title))) + "</summary>"
		return append(append([]string{summary}, parts...), "</details>")
	}
	return append([]string{"### " + escapeMarkdown(s.Title)}, parts...)
}

func markdownBlock(block Block) string {
	switch b := block.(type) {
	case Paragraph:
		return escapeMarkdown(string(b))
	case Note:
		return "<sub>" + escapeMarkdown(string(b)) + "</sub>"
	case Caveat:
		return "> **Caveat:** " + escapeMarkdown(string(b))
	case List:
		items := make([]string, len(b))
		for i, item := range b {
			items[i] = "- " + escapeMarkdown(item)
		}
		return strings.Join(items, "\n")
	case Code:
		return fenced("", PlainLines(string(b)))
	case Diff:
		return fenced("diff", b.lines())
	case *Table:
		return markdownTable(b)
	}
	return ""
}

func fenced(language string, lines []string) string {
	text, fence := strings.Join(lines, "\n"), "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + language + "\n" + text + "\n" + fence
}

func markdownTable(t *Table) string {
	var out strings.Builder
	if t.Title != "" {
		fmt.Fprintf(&out, "**%s**\n\n", escapeMarkdown(t.Title))
	}
	rule := "|"
	for i, title := range t.Columns {
		fmt.Fprintf(&out, "| %s ", escapeMarkdown(title))
		if t.numeric(i) {
			rule += " --: |"
		} else {
			rule += " --- |"
		}
	}
	out.WriteString("|\n" + rule)
	for _, row := range t.Rows {
		out.WriteString("\n")
		for _, c := range row {
			text := escapeMarkdown(c.WithInterval())
			if c.tone == figure.Fail && !c.isNumber() && text != "" {
				text = "**" + text + "**"
			}
			fmt.Fprintf(&out, "| %s ", text)
		}
		out.WriteString("|")
	}
	return out.String()
}
