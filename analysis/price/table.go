package price

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
)

// Table is a price list as a spreadsheet saves it.
type Table interface {
	// Lines returns the cells of each line of the file.
	Lines() [][]string
	// Number reads a cell. ok is false for a blank one.
	Number(cell string) (value float64, ok bool, err error)
}

const tableExample = "a table of prices has a header such as: model,input per 1M tokens,output per 1M tokens"

// minUSDPerToken is $0.0001 a million, far below any model's price. Less is a price per token under another title.
const minUSDPerToken = 1e-10

// FromTable reads a price list with a row for each model. Its header must say how many tokens each price is for.
func FromTable(file string, t Table) (*Catalogue, error) {
	c := &Catalogue{File: file, models: map[string]listing{}, typed: map[string]string{}}
	var h *header
	sellers := map[string][]string{} // by model, the keys of the rows that name its provider
	for i, row := range t.Lines() {
		var err error
		if h == nil {
			h, err = readHeader(row)
		} else if !slices.Equal(row, h.titles) {
			err = c.addRow(h, row, t, sellers)
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", file, i+1, err)
		}
	}
	switch {
	case h == nil:
		return nil, fmt.Errorf("%s has no column called model; %s", file, tableExample)
	case len(c.models) == 0:
		return nil, fmt.Errorf("%s has no prices under its header", file)
	}
	c.listProviders()
	// A log that names no provider may take the price of the only one that sells the model.
	for model, keys := range sellers {
		if len(keys) == 1 && c.models[model] == nil {
			c.models["/"+model], c.typed["/"+model] = c.models[keys[0]], c.typed[keys[0]]
		}
	}
	return c, nil
}

// addRow passes over a row without any price, such as a heading or a footnote.
func (c *Catalogue) addRow(h *header, row []string, t Table, sellers map[string][]string) error {
	if len(row) > len(h.titles) && strings.Join(row[len(h.titles):], "") != "" {
		return fmt.Errorf("the row has %d cells and the header %d; put quotes around a cell that holds a comma", len(row), len(h.titles))
	}
	row = append(slices.Clip(row), make([]string, len(h.titles))...)
	l, name := listing{}, row[h.model]
	for _, column := range h.rates {
		cell, title := row[column.index], h.titles[column.index]
		usd, ok, err := t.Number(cell)
		switch rate := figure.Significant(usd/column.tokens, 12); {
		case err != nil:
			return fmt.Errorf("under %q, %w", title, err)
		case rate > maxUSDPerToken || rate != 0 && rate < minUSDPerToken:
			return fmt.Errorf("%s under %q would be $%g for a million tokens; check the number, and the unit in the header", cell, title, figure.Significant(rate*1e6, 6))
		case ok:
			l[column.key] = rate
		}
	}
	switch {
	case len(l) == 0:
		return nil
	case name == "":
		return fmt.Errorf("the row has prices, but nothing under %q; name the model", h.titles[h.model])
	case !l.priced():
		return fmt.Errorf("%q needs a price for both input and output; write 0 for one that is free", name)
	}
	bare := ""
	if h.provider >= 0 && row[h.provider] != "" {
		bare = BareModel(name, row[h.provider])
		name = row[h.provider] + "/" + bare
	}
	key := strings.ToLower(name)
	switch before := c.models[key]; {
	case before != nil && !maps.Equal(before, l):
		return fmt.Errorf("%q is listed twice, at different prices; keep one row", name)
	case before == nil && bare != "":
		sellers[bare] = append(sellers[bare], key)
	}
	c.models[key], c.typed[key] = l, name
	return nil
}
