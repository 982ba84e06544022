package analysis

import "github.com/hindcast/hindcast/analysis/price"

// Catalogue is the price list that [Options.Prices] takes.
type Catalogue = price.Catalogue

// ReadCatalogue reads a price list.
func ReadCatalogue(path string) (*Catalogue, error) { return price.ReadCatalogue(path) }
