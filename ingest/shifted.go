package ingest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A prompt with an unquoted separator pushes its pieces into the next cells of a CSV row. If the row still has the
// header's width, all that shows it is a garbled cell. Such a row stays, without the text that may be a piece of the prompt.

// orderColumn starts the name of an empty column that tells the normalizer where a CSV has its fields.
// The rest of the name lists them in order, with freeText for each column that may hold a prompt.
const (
	orderColumn = "__order"
	freeText    = "?"
)

// noteOrder adds that column. columnOf gives the table's column for a field, if it is read from one.
func (s *selection) noteOrder(columnOf func(field string) string) {
	t, order := s.table, []string{orderColumn}
	if t.container == csvFile {
		stored := map[string]string{}
		for _, f := range inputFields {
			if c, ok := t.find(columnOf(f.name)); ok && f.name != "error_message" {
				stored[c.name] = f.name
			}
		}
		for _, c := range t.columns {
			if look := t.looks[c.name]; stored[c.name] != "" || look != "DOUBLE" && look != "TIMESTAMP" {
				order = append(order, cmp.Or(stored[c.name], freeText))
			}
		}
	}
	s.add("NULL", strings.Join(order, " "))
}

// order returns the fields in the order of their columns, as far as it is known, and whether cells can have shifted.
func (n normalizer) order() (order []string, mayShift bool) {
	for _, c := range n.columns {
		if rest, ok := strings.CutPrefix(c.name, orderColumn); ok {
			order = strings.Fields(rest)
			return order, slices.Contains(order, freeText)
		}
	}
	return nil, n.emptyRow == "" // JSON has keys
}

// shifted returns SQL for whether a field or label, whose text is given, may hold a piece of another cell.
func (n normalizer) shifted(name, text string) string {
	order, mayShift := n.order()
	at := slices.Index(order, name)
	switch {
	case !mayShift:
		return "false"
	case strings.HasPrefix(name, labelPrefix):
		return "garbled > 0"
	case at < 0:
		return "garbled > 1 OR garbled = 1 AND contains(" + text + ", ' ')"
	}
	before, after := slices.Clone(order[:at]), order[at+1:]
	slices.Reverse(before)
	sql := n.reached(before, after) + " OR " + n.reached(after, before)
	if slices.Contains(before, freeText) {
		sql += " OR garbled > 1"
	}
	return "garbled > 0 AND (" + sql + ")"
}

// reached returns SQL for whether free text on one side of a cell may have reached it. Each side lists its columns from the
// nearest on. A number or time that reads well, on the way or just past the cell, shows that it has not.
func (n normalizer) reached(side, otherSide []string) string {
	isText := func(name string) bool {
		f, ok := inputField(name)
		return !ok || f.sqlType == "VARCHAR" || !n.has(name)
	}
	from := slices.Index(side, freeText)
	if from < 0 {
		return "false"
	}
	beyond := slices.DeleteFunc(slices.Clone(otherSide), isText)
	var unread []string
	for _, name := range append(slices.DeleteFunc(slices.Clone(side[:from]), isText), beyond[:min(len(beyond), 1)]...) {
		unread = append(unread, "v_"+name+" IS NULL")
	}
	return cmp.Or(strings.Join(unread, " AND "), "false")
}

// quotable returns SQL for the text of an odd cell, or for nothing where it is garbled right beside free text.
func (n normalizer) quotable(name string) string {
	order, _ := n.order()
	if at := slices.Index(order, name); at >= 0 && slices.Contains(order[max(at-1, 0):min(at+2, len(order))], freeText) {
		return "CASE WHEN garbled = 0 THEN u_" + name + " ELSE '' END"
	}
	return "u_" + name
}

// safeText returns SQL for what is stored of a text field or label: nothing of a bad row, since once written even a
// dropped row may stay in the file, and nothing that may have shifted. Such an id still tells its row from others.
func (n normalizer) safeText(name, text string) string {
	instead := "NULL"
	if strings.HasSuffix(name, "_id") && !strings.HasPrefix(name, labelPrefix) {
		instead = "pseudonym(" + text + ")"
	}
	return fmt.Sprintf("CASE WHEN cause IS NOT NULL THEN NULL WHEN %s THEN %s ELSE %s END", n.shifted(name, text), instead, text)
}
