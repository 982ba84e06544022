package price

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// header says where a table of prices has what. A column that it lacks is -1.
type header struct {
	titles          []string
	model, provider int
	rates           []rateColumn
}

// rateColumn holds one of a listing's rates, for so many tokens.
type rateColumn struct {
	index  int
	key    string
	tokens float64
}

// The patterns are for a title in lower case, with a space between its words.
var (
	notAWord = regexp.MustCompile(`[^\pL\pN€£¥¢]+`)
	// modelTitles are best first, since a sheet may have a name for people beside the one in the log.
	modelTitles    = []string{"model id", "model", "model name", "models", "deployment", "route", "name"}
	providerTitles = []string{"provider", "vendor"}
	// kindTitles are tried in order, as "cached input" has the word for fresh input too.
	kindTitles = []struct {
		kind int
		*regexp.Regexp
	}{
		{writtenForAnHour, regexp.MustCompile(`\b(writes?|creation)\b.*\b(1 ?hr?|hour)\b|\b(1 ?hr?|hour)\b.*\b(writes?|creation)\b`)},
		{written, regexp.MustCompile(`\b(writes?|creation)\b`)},
		{cached, regexp.MustCompile(`\bcached?\b`)},
		{output, regexp.MustCompile(`\b(output|completion|out)\b`)},
		{fresh, regexp.MustCompile(`\b(input|prompt)\b|^(price |cost )?in\b`)},
	}
	unitTitles = []struct {
		tokens float64
		*regexp.Regexp
	}{
		{1e6, regexp.MustCompile(`\bper (1 ?)?(m|mm|mio|million|m ?tok(ens?)?|1 ?000 ?000)\b|\b(1m|mtok)\b`)},
		{1e3, regexp.MustCompile(`\bper (1 ?)?(k|thousand|k ?tok(ens?)?|1 ?000)\b|\b1k\b`)},
		{1, regexp.MustCompile(`\bper (1 |single )?((input|output|prompt|completion|cached) )?token\b|\btoken cost\b`)},
	}
	camelHump     = regexp.MustCompile(`(\p{Ll})(\p{Lu}|\d)|(\dM)(\p{Lu})`)
	otherCurrency = regexp.MustCompile(`[€£¥¢]|\b(eur|euros?|gbp|jpy|cny|chf|inr|cad|aud|cents?)\b`)
	otherCalls    = regexp.MustCompile(`\b(audio|image|video|reasoning|training)\b`)
)

func titleWords(title string) string {
	title = strings.ReplaceAll(camelHump.ReplaceAllString(title, "$1$3 $2$4"), "/", " per ")
	return strings.TrimSpace(notAWord.ReplaceAllString(strings.ToLower(title), " "))
}

// readHeader returns nil for a row that names no column of models, as a title does not.
func readHeader(titles []string) (*header, error) {
	words := make([]string, len(titles))
	for i, title := range titles {
		words[i] = titleWords(title)
	}
	find := func(names []string) int {
		for _, name := range names {
			if i := slices.Index(words, name); i >= 0 {
				return i
			}
		}
		return -1
	}
	h := &header{titles: titles, model: find(modelTitles), provider: find(providerTitles)}
	if h.model < 0 {
		return nil, nil
	}
	var unitless []rateColumn
	for i, title := range words {
		c := rateColumnOf(i, title)
		switch other := h.column(c.key); {
		case c.key == "":
		case c.tokens == 0:
			unitless = append(unitless, c)
		case otherCurrency.MatchString(title):
			return nil, fmt.Errorf("%q is not in US dollars; convert it, since logs and reports are", titles[i])
		case other >= 0:
			return nil, fmt.Errorf("%q and %q are the same price; keep one of them", titles[other], titles[i])
		default:
			h.rates = append(h.rates, c)
		}
	}
	// Beside a column with a unit, one without is something else, such as "max input tokens".
	for _, c := range unitless {
		if title := titles[c.index]; h.column(c.key) < 0 && !strings.Contains(words[c.index], "supports") {
			return nil, fmt.Errorf("%q does not say how many tokens the price is for; call it %q or %q", title, title+" per 1M tokens", title+" per token")
		}
	}
	if h.column(rateKeys[fresh]) < 0 || h.column(rateKeys[output]) < 0 {
		return nil, fmt.Errorf("the header lacks a price for input or for output; %s", tableExample)
	}
	return h, nil
}

// rateColumnOf leaves the key empty for a title that names no rate, and the tokens 0 for one without a unit.
func rateColumnOf(index int, title string) rateColumn {
	c := rateColumn{index: index}
	for _, k := range kindTitles {
		if c.key == "" && k.MatchString(title) && !otherCalls.MatchString(title) {
			c.key = rateKeys[k.kind]
		}
	}
	for word := range strings.FieldsSeq(title) {
		if c.key != "" {
			c.key += tierSuffixes[ParseTier(word)]
		}
	}
	for _, u := range unitTitles {
		if c.tokens == 0 && u.MatchString(title) {
			c.tokens = u.tokens
		}
	}
	return c
}

func (h *header) column(key string) int {
	if i := slices.IndexFunc(h.rates, func(c rateColumn) bool { return c.key == key }); i >= 0 {
		return h.rates[i].index
	}
	return -1
}
