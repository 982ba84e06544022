package cmd

import (
	"path/filepath"
	"strings"

	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/ingest"
)

// readPrices reads the file that --prices names: a table if its name says so, and else LiteLLM's JSON.
func readPrices(path string) (*price.Catalogue, error) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".csv", ".tsv", ".xlsx", ".xls":
		sheet, err := ingest.ReadSheet(path)
		if err != nil {
			return nil, err
		}
		return price.FromTable(path, sheet)
	}
	return price.ReadCatalogue(path)
}
